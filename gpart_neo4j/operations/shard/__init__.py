"""The `shard` operations: export, deploy, load and verify."""
