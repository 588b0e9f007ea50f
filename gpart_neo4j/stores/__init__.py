"""Stores, from which graphs are read and to which answers are written: Neo4j, and files."""
