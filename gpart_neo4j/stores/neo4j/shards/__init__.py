"""The Cypher with which one shard finds what it lacks for a query, and borrows it from others."""
