"""Embedded servers that last for one block of code, and leave neither data nor processes."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime.threads import side_by_side
from gpart_neo4j.server import jars, plugin, settings
from gpart_neo4j.server.embedded import EmbeddedServer, unused_port

_HEAP = "512m"


@contextmanager
def scratch_servers(folder: Path, count: int) -> Iterator[tuple[list[str], tuple[str, str]]]:
    """Start empty servers in `folder`, and yield their URIs and the login that they share.

    The folder is deleted afterwards. What a killed run left there is stopped and deleted first.
    """
    servers = [EmbeddedServer(folder / str(number)) for number in range(count)]
    password = secrets.token_hex(16)

    def start(server: EmbeddedServer) -> str:
        server.choose_password(password)
        return server.start(port=unused_port(), heap=_HEAP).uri

    def clear() -> None:
        for running in filter(None, (server.status() for server in servers)):
            running.stop(grace_seconds=0)
        shutil.rmtree(folder, ignore_errors=True)

    # Here, and not in each thread, so that the download's progress is shown.
    jars.fetch(jars.pins(settings.DEFAULT_VERSION))
    plugin.build()
    try:
        lock = FileLock(folder.with_name(f"{folder.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise UsageError(f"another run is using {folder}. Wait for it to end.") from None
    with lock:
        try:
            clear()
            yield (
                side_by_side("Starting Neo4j", start, servers),
                (EmbeddedServer.username, password),
            )
        finally:
            clear()
