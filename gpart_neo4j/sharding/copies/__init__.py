"""Choosing what to copy between shards, so that one shard answers most of a workload's calls."""
