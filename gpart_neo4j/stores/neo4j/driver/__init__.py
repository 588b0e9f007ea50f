"""Talking to the server: connections, transactions, Cypher text and value types."""
