"""The configuration keys that several operations share."""
