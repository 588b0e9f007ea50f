"""Answering a query on shards: where it runs, and what that shard borrows for it."""

MAX_BORROWED = 100_000
"""By default, the most nodes and relationships that one call may borrow."""
