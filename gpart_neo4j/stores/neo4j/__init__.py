"""The Neo4j connector. All of gpart's Cypher is in this package."""
