"""Changing users' data. Every change goes through `batch_writer`."""
