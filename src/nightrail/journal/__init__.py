"""The record of a run: append it, read it, fold it into state."""
