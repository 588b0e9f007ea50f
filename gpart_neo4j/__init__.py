"""Balanced partitioning and GNN node classification for Neo4j."""
