"""A graph in files, as a store."""
