"""Delimited text, such as CSV: its dialect, its rows, and the types of its cells."""
