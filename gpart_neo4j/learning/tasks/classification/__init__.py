"""Node classification, with one class or a list of classes per node."""
