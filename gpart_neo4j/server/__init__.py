"""A real Neo4j Community server, run from pip packages alone."""

from gpart_neo4j.server.embedded import EmbeddedServer, Running
from gpart_neo4j.server.settings import DEFAULT_VERSION, VERSIONS

__all__ = ["DEFAULT_VERSION", "VERSIONS", "EmbeddedServer", "Running"]
