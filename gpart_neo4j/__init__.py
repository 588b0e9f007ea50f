"""Balanced partitioning and GNN node classification for Neo4j."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpart_neo4j._public import *  # noqa: F403 - that module lists the names
else:
    # The names load on first use, so that a command imports only the operation that it runs.
    def __getattr__(name):
        if name[0].isupper() or name == "__all__":
            return getattr(import_module("gpart_neo4j._public"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
