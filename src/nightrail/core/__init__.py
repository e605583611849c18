"""The rules of the loop, with no I/O and no clock."""
