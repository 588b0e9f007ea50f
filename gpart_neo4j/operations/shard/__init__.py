"""The `shard` operations: export, load and verify."""
