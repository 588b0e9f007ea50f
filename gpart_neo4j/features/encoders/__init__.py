"""One encoder per kind of value. Each is a dataclass, so that it is saved without pickle."""
