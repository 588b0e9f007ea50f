"""Turning a partition into databases: the layout of an export, and comparing two graphs."""
