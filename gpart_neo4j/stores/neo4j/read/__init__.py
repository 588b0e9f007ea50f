"""Pulling nodes, relationships and properties as packed lists."""
