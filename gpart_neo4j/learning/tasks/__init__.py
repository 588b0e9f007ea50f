"""One folder per kind of target, with its head, loss, metrics and decision."""
