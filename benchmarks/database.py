"""A real Neo4j that holds one graph, under the label `Node`."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import neo4j

from gpart_neo4j import GPart
from gpart_neo4j.server import DEFAULT_VERSION, EmbeddedServer


def add_option(parser):
    parser.add_argument("--keep", type=Path, help="keep the databases here, for the next run")


@contextmanager
def holding(folder, keep=None, prepare=None):
    """A driver. Meanwhile `gpart` commands find the same server."""
    with TemporaryDirectory() as temporary:
        home = (keep or Path(temporary)).resolve() / (folder.name if folder else "empty")
        os.environ["GPART_HOME"] = str(home)
        for name in ("URI", "USERNAME", "PASSWORD", "DATABASE"):
            os.environ.pop(f"NEO4J_{name}", None)
        server = EmbeddedServer(home)
        if prepare:
            prepare(server.folder / DEFAULT_VERSION)
        uri = server.start().uri
        try:
            auth = (server.username, server.password())
            with neo4j.GraphDatabase.driver(
                uri, auth=auth, notifications_min_severity="OFF"
            ) as driver:
                if folder:
                    GPart(driver).import_graph(source=folder, label="Node")
                yield driver
        finally:
            server.stop()
