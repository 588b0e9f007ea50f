"""Real servers, started as `gpart server start` starts them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import neo4j
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.operations.core.context import Permissions
from gpart_neo4j.runtime import background, progress
from gpart_neo4j.server import DEFAULT_VERSION, VERSIONS, EmbeddedServer
from gpart_neo4j.server.embedded import unused_port
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.worker.loop import Worker
from tests.shards import empty

# By default a server waits for five quiet seconds before it stops, and plans a query again
# whenever the size of the graph has changed, as it does with every test.
_SETTINGS = """
internal.dbms.bolt.netty_server_shutdown_quiet_period=0
dbms.cypher.min_replan_interval=1h
"""
_AWKWARD_FOLDER = "José Ñ/new\\table #1"


def configure(server, version, settings=""):
    """A 2026 server speaks Cypher 25, as it does with the neo4j.conf that Neo4j ships."""
    language = "" if version == "5.26" else "db.query.default_language=CYPHER_25\n"
    (server.folder / version / "conf").mkdir(parents=True, exist_ok=True)
    (server.folder / version / "conf" / "local.conf").write_text(_SETTINGS + language + settings)


class Database:
    """The tests' own way to the server, independent of the connector."""

    def __init__(self, server, settings=""):
        self.server, self.settings, self.started = server, settings, server.status()
        self.uri = self.started.uri
        self.auth = (server.username, server.password())
        self.driver = neo4j.GraphDatabase.driver(
            self.uri, auth=self.auth, notifications_min_severity="OFF"
        )

    def rows(self, query, **parameters):
        with self.driver.session() as session:
            return session.run(query, parameters).values()

    def value(self, query, **parameters):
        return self.rows(query, **parameters)[0][0]

    def until(self, query, **parameters):
        """Wait for a query to return something true, and return that."""
        deadline = time.monotonic() + 90
        while not ((found := self.rows(query, **parameters)) and found[0][0]):
            assert time.monotonic() < deadline, query
            time.sleep(0.05)
        return found[0][0]

    def restart(self, settings=""):
        """The settings hold until the end of the test."""
        before = self.started
        self.driver.close()
        self.server.stop()
        configure(self.server, before.version, settings)
        self.server.start(before.version, before.port, heap="512m")
        self.__init__(self.server, settings)

    def clear(self):
        self.rows("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS")
        for (name,) in self.rows("SHOW CONSTRAINTS YIELD name"):
            self.rows(f"DROP CONSTRAINT `{name}`")
        for (name,) in self.rows(
            "SHOW INDEXES YIELD name, type WHERE name STARTS WITH 'gpart_key_' OR type = 'VECTOR'"
            " RETURN replace(name, '`', '``')"
        ):
            self.rows(f"DROP INDEX `{name}`")

    def create(self, edges, label="Person", type="KNOWS", **properties):
        """Nodes numbered by `n`, with no constraint or index."""
        count = len(next(iter(properties.values()))) if properties else max(map(max, edges)) + 1
        nodes = [{"n": i, **{k: v[i] for k, v in properties.items()}} for i in range(count)]
        self.rows(
            f"UNWIND $nodes AS row CREATE (p:{label}) SET p = row WITH collect(p) AS made"
            f" UNWIND $edges AS e WITH made[e[0]] AS a, made[e[1]] AS b CREATE (a)-[:{type}]->(b)",
            nodes=nodes,
            edges=[[int(a), int(b)] for a, b in edges],
        )

    def everything(self):
        return self.rows("MATCH (n) RETURN elementId(n) AS id, properties(n) ORDER BY id")


def pytest_addoption(parser):
    parser.addoption(
        "--every-server",
        action="store_true",
        help="Run all database tests on every Neo4j version, and not only those marked for it.",
    )


def pytest_generate_tests(metafunc):
    """With `-n`, the tests of one lane share a process, and so a server that is warm."""
    if "running" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker
    everywhere = marker("every_server") or metafunc.config.getoption("--every-server")
    # A restart or a change of schema discards the server's plans, so such tests have a lane.
    lane = marker("lane").args[0] if marker("lane") else "main"
    if "other_servers" in metafunc.fixturenames:
        lane = "several"
    versions = [
        pytest.param(
            version, marks=pytest.mark.xdist_group(lane if version == DEFAULT_VERSION else version)
        )
        for version in (VERSIONS if everywhere else [DEFAULT_VERSION])
    ]
    metafunc.parametrize("running", versions, indirect=True, scope="session")


@pytest.fixture(scope="session")
def running(request, tmp_path_factory):
    with _started(tmp_path_factory.mktemp("server") / _AWKWARD_FOLDER, request.param) as database:
        yield database


@contextmanager
def _started(home, version, password=None):
    server = EmbeddedServer(home)
    configure(server, version)
    if password:
        server.choose_password(password)
    server.start(version, unused_port(), heap="512m")
    try:
        database = Database(server)
        yield database
        database.driver.close()
    finally:
        server.stop()


@pytest.fixture(scope="session")
def other_servers(running, tmp_path_factory):
    """Two more servers, with the password of the first. Their tests have a lane of their own."""
    homes = [tmp_path_factory.mktemp("server") for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        starting = [_started(home, running.started.version, running.auth[1]) for home in homes]
        yield list(pool.map(stack.enter_context, starting))


@pytest.fixture
def servers(db, other_servers):
    """Three empty databases. The first is `db`, which `gp` reads, so it can be the source."""
    for each in other_servers:
        empty(each)
    yield [db, *other_servers]
    empty(db)


@pytest.fixture
def db(running, monkeypatch):
    """An empty database, which is also the one that gpart finds by default."""
    if running.settings:
        running.restart()
    running.clear()
    monkeypatch.setenv("GPART_HOME", str(running.server.folder.parent))
    return running


@pytest.fixture
def gp(db):
    with GPart.connect() as client:
        yield client


@pytest.fixture
def cliques(db):
    """Four cliques of ten people, in a ring."""
    inside = [(c + a, c + b) for c in range(0, 40, 10) for a in range(10) for b in range(a)]
    db.create(inside + [(c, (c + 11) % 40) for c in range(0, 40, 10)])
    return db


@pytest.fixture
def start_worker(db):
    """Starts workers in threads of this process."""
    started = []

    def start(**permissions):
        worker = Worker(
            Connection(db.driver), Permissions(**{"cypher": False, "text_models": ()} | permissions)
        )
        thread = threading.Thread(target=worker.run)
        thread.start()
        started.append((worker, thread))
        db.until("MATCH (w:GPartWorker) RETURN count(w) >= $count", count=len(started))
        return worker

    yield start
    for worker, thread in started:
        worker.stop()
        thread.join()


@pytest.fixture
def stall(monkeypatch):
    """Partition runs compute until this event is set, or until they are cancelled."""
    from gpart_neo4j.partitioning import methods

    released, original = threading.Event(), methods.partition

    def stalled(*arguments):
        with progress.stage("Stalling"):
            while not released.wait(0.02):
                progress.pulse()
        return original(*arguments)

    monkeypatch.setattr(methods, "partition", stalled)
    yield released
    released.set()


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs a function once, after the next partition run has read and before it writes."""
    from gpart_neo4j.partitioning import methods

    def arrange(action):
        def interrupted(*arguments):
            monkeypatch.setattr(methods, "partition", original)
            for thread in threading.enumerate():
                if thread.name == background.THREAD_NAME:
                    thread.join()
            action()
            return original(*arguments)

        monkeypatch.setattr(methods, "partition", interrupted)

    original = methods.partition
    return arrange
