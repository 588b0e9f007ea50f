"""The embedded server's process and settings."""

import json
import subprocess
import sys
import time
from dataclasses import asdict

import psutil
import pytest
from neo4j.exceptions import CypherSyntaxError

from gpart_neo4j.server import DEFAULT_VERSION, EmbeddedServer, Running

# A killed JVM, in slow motion: its first thread has ended, and another still holds the port.
HALF_DEAD = """
import ctypes, socket, threading, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
threading.Thread(target=time.sleep, args=[600]).start()
ctypes.CDLL(None).pthread_exit(None)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows such a process as a zombie")
def test_a_server_starts_on_the_port_of_one_that_was_just_killed(tmp_path):
    server = EmbeddedServer(tmp_path)
    server.folder.mkdir()
    with psutil.Popen([sys.executable, "-c", HALF_DEAD], stdout=subprocess.PIPE) as killed:
        try:
            port = int(killed.stdout.readline())
            while killed.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
            state = Running(killed.pid, killed.create_time(), DEFAULT_VERSION, port)
            (server.folder / "state.json").write_text(json.dumps(asdict(state)))
            assert server.start(port=port, heap="512m").pid != killed.pid
        finally:
            killed.kill()
            server.stop()


def test_each_server_speaks_the_cypher_that_its_release_ships_with(db):
    only_in_cypher_25 = "LET answer = 25 RETURN answer"
    if db.started.version == "5.26":
        with pytest.raises(CypherSyntaxError):
            db.rows(only_in_cypher_25)
    else:
        assert db.value(only_in_cypher_25) == 25
