"""Thin commands and terminal rendering."""
