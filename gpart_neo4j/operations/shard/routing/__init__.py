"""Answering a query on shards: where it runs, and what that shard borrows for it."""
