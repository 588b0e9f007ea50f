"""Each fault ends in a right result or a clear error, loses nothing, and the next run succeeds."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import neo4j
import numpy as np
import psutil
import pytest

from gpart_neo4j import GPart, GPartError
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.stores.neo4j.write import batch_writer
from tests.relay import Relay

pytestmark = [
    pytest.mark.lane("restarts"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs signals and prlimit"),
]

NODES, IN_FIRST_BATCH, IN_SECOND_BATCH = 4_500, 1_400, 2_500
COMMAND = f"""
import {batch_writer.__name__} as batch_writer, gpart_neo4j.cli
batch_writer.ROWS_PER_BATCH = %d
gpart_neo4j.cli.main()
"""
PARTITION = ("partition", "--parts", 4, "--quality", "fast", "--write-property", "part")
ONE_THREAD = (*PARTITION, "--concurrency", 1)
PULL, WRITE = ("collect(id(a) *", 1), ("SET n[$name0]", 2)
SIGNALS = pytest.mark.parametrize("sent", [signal.SIGINT, getattr(signal, "SIGKILL", None)])


@pytest.fixture
def nodes():
    return NODES


@pytest.fixture
def batch(nodes):
    """The rows in a batch, such that a write takes three."""
    return nodes * 4 // 9


@pytest.fixture
def ring(db, nodes, batch, monkeypatch):
    """A ring of people. Afterwards it is checked to be whole, and gpart's results are removed."""
    monkeypatch.setattr(batch_writer, "ROWS_PER_BATCH", batch)
    db.create([(i, (i + 1) % nodes) for i in range(nodes)])
    yield db
    assert db.rows(
        "MATCH (a:Person)-[:KNOWS]->(b) WHERE b.n = (a.n + 1) % $count RETURN count(*), sum(a.n)",
        count=nodes,
    ) == [[nodes, nodes * (nodes - 1) // 2]]
    gp = GPart(db.driver)
    if gp.results():
        gp.remove_result("part")
    for model in gp.models.list():
        gp.models.drop(model.name)
    assert db.value("MATCH (n) RETURN count(n) + count(n.part)") == nodes


@pytest.fixture
def relay(ring):
    relay = Relay(ring.server.status().port)
    yield relay
    relay.close()


@pytest.fixture
def start(ring, batch):
    """Starts the command as a process of its own."""
    started = []

    def start(*words, through=None, most_bytes=None):
        def prepare():
            import resource

            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background shell ignores it.
            if most_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

        address = {"NEO4J_URI": (through or ring).uri, "NEO4J_PASSWORD": ring.auth[1]}
        started.append(
            subprocess.Popen(
                # Without -B, a limit on the size of files could leave truncated bytecode behind.
                [sys.executable, "-B", "-c", COMMAND % batch, *map(str, words)],
                env=os.environ | address,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=prepare,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def last_words(process):
    """Empty after a success or a kill."""
    error = process.communicate(timeout=120)[1]
    assert "Traceback" not in error
    if process.returncode in (0, -signal.SIGKILL):
        return ""
    assert process.returncode == 1, error
    return error.splitlines()[-1]


def interrupt(process, relay, sent):
    relay.wait()
    process.send_signal(sent)
    relay.resume() if sent == signal.SIGINT else relay.drop()
    assert last_words(process) == ("Aborted!" if sent == signal.SIGINT else "")
    assert process.returncode != 0


def states(db):
    return [result.state for result in GPart(db.driver).results()]


def assert_is_cut(db, parts=4, nodes=NODES):
    """A ring in so many arcs, each of about its share. A mix of two runs would have more."""
    sizes = db.value("MATCH (p:Person) WITH p.part AS k, count(*) AS c RETURN collect(c)")
    cut = db.value("MATCH (a:Person)-[:KNOWS]->(b:Person) RETURN sum(toInteger(a.part <> b.part))")
    assert (len(sizes), states(db)) == (parts, ["finished"])
    assert max(sizes) <= 1.03 * nodes / parts
    assert parts <= cut <= 3 * parts


def assert_running_again_succeeds(db, nodes=NODES):
    result = GPart(db.driver).partition(parts=4, quality="fast", write_property="part")
    assert result.node_properties_written == nodes
    assert_is_cut(db, nodes=nodes)


@contextmanager
def locking(db, number):
    """Another writer's open transaction, which holds one node."""
    with db.driver.session() as session, session.begin_transaction(timeout=0) as tx:
        tx.run("MATCH (p:Person {n: $n}) SET p.seen = true", n=number).consume()
        yield tx


def await_blocked(db):
    db.until("SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN count(*)")


@SIGNALS
@pytest.mark.parametrize(
    ("at", "left"), [(PULL, []), (WRITE, ["unfinished"])], ids=["pull", "write"]
)
def test_a_run_that_is_stopped(ring, relay, start, sent, at, left):
    relay.pause_at(*at)
    interrupt(start(*ONE_THREAD, through=relay), relay, sent)
    assert states(ring) == left
    assert_running_again_succeeds(ring)


@pytest.mark.every_server
def test_ctrl_c_ends_a_write_that_waits_for_a_lock(ring, start):
    with locking(ring, IN_SECOND_BATCH):
        process = start(*PARTITION)
        await_blocked(ring)
        process.send_signal(signal.SIGINT)
        assert last_words(process) == "Aborted!"
    assert_running_again_succeeds(ring)


def model_file(path, value):
    weights = {"w": np.full(1_500_000, value, np.float32)}
    path.write_bytes(SavedModel("gap", {}, {}, weights).to_bytes())
    return path


@SIGNALS
def test_a_model_save_that_is_stopped_keeps_the_old_model(cli, ring, relay, start, tmp_path, sent):
    old, new = model_file(tmp_path / "old", 1), model_file(tmp_path / "new", 2)
    assert cli("models", "import", old, "--model-name", "m").exit_code == 0
    replace = ("models", "import", new, "--model-name", "m", "--replace-model")
    relay.pause_at("MERGE (c:GPartModelChunk", 2)
    interrupt(start(*replace, through=relay), relay, sent)
    shelf = GPart(ring.driver)._store.models
    assert shelf.load("m") == old.read_bytes()
    assert cli(*replace).exit_code == 0
    assert shelf.load("m") == new.read_bytes()
    assert ring.value("MATCH (c:GPartModelChunk) RETURN count(c)") == 3


@pytest.fixture
def export(cli, ring, tmp_path):
    """The words of an export that replaces an earlier one."""
    assert cli(*PARTITION).exit_code == 0
    words = ("shard", "export", tmp_path / "shards", "--partition-property", "part")
    words += ("--key-property", "n", "--overwrite")
    assert cli(*words).exit_code == 0
    return words


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@SIGNALS
def test_an_export_that_is_stopped_keeps_the_old_one(cli, export, relay, start, tmp_path, sent):
    before = files_in(tmp_path / "shards")
    relay.pause_at("type(n) AS name")
    interrupt(start(*export, through=relay), relay, sent)
    assert files_in(tmp_path / "shards") == before
    assert cli(*export).exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["shards"]


def test_a_full_disk_keeps_the_old_files(cli, export, start, tmp_path):
    (tmp_path / "rows.csv").write_text("mine")
    before = files_in(tmp_path)
    for words in (
        export,
        PARTITION,
        ("partition", "--parts", 1, "--output", tmp_path / "rows.csv"),
    ):
        assert last_words(start(*words, most_bytes=2_000)).startswith("Error: could not write to")
    assert files_in(tmp_path) == before
    assert cli(*export).exit_code == 0


def test_a_truncated_manifest_or_model_is_named(cli, ring, export, tmp_path):
    model = model_file(tmp_path / "model", 1)
    assert cli("models", "import", model, "--model-name", "m").exit_code == 0
    ring.rows("MATCH (c:GPartModelChunk) WITH c ORDER BY c.offset DESC LIMIT 1 DELETE c")
    for path in (model, tmp_path / "shards" / "manifest.json"):
        path.write_bytes(path.read_bytes()[:-50])
    for words in [
        ("partition", "--parts", 2, "--model-name", "m"),
        ("models", "import", model, "--model-name", "other"),
        ("shard", "verify", tmp_path / "shards"),
    ]:
        result = cli(*words)
        assert (result.exit_code, "is damaged" in result.stderr) == (1, True)
    assert cli(*export).exit_code == cli("shard", "verify", tmp_path / "shards").exit_code == 0


@pytest.mark.parametrize(
    ("at", "keys", "error"),
    # A write's checks run beside the pull, and either may be the first to meet the fault.
    [(PULL, (), "Error: "), (WRITE, (), "--key-property"), (WRITE, ("--key-property", "n"), "")],
    ids=["pull", "write", "write with a key"],
)
@pytest.mark.every_server
def test_a_dropped_connection(ring, relay, start, at, keys, error):
    relay.pause_at(*at)
    process = start(*ONE_THREAD, *keys, through=relay)
    relay.wait()
    relay.drop()
    said = last_words(process)
    assert error in said if error else not said, said
    assert_running_again_succeeds(ring) if error else assert_is_cut(ring)


@pytest.mark.every_server
def test_a_deadlock_with_another_writer_is_retried(ring, start):
    with locking(ring, IN_FIRST_BATCH) as other:
        process = start(*ONE_THREAD)
        await_blocked(ring)
        # gpart holds this node and waits for the other. Either may be the one that must give way.
        with suppress(neo4j.exceptions.TransientError):
            other.run(
                "MATCH (p:Person) WHERE p.n <> $n SET p.seen = true", n=IN_FIRST_BATCH
            ).consume()
        other.close()
    assert not last_words(process)
    assert_is_cut(ring)


@pytest.mark.every_server
def test_a_value_that_an_open_transaction_has_set_stays_the_users(ring, start):
    with locking(ring, IN_FIRST_BATCH) as other:
        other.run("MATCH (p:Person {n: $n}) SET p.part = 0", n=IN_FIRST_BATCH).consume()
        process = start("partition", "--parts", 1, "--write-property", "part")
        await_blocked(ring)
        other.commit()
    assert not last_words(process)
    assert GPart(ring.driver).remove_result("part") == NODES - 1
    assert ring.rows("MATCH (p {part: 0}) REMOVE p.part RETURN p.n") == [[IN_FIRST_BATCH]]


def test_of_two_processes_on_one_property_the_newer_wins(ring, relay, start):
    relay.pause_at(*WRITE)
    older = start(*ONE_THREAD, through=relay)
    relay.wait()
    GPart(ring.driver).partition(parts=3, quality="fast", write_property="part")
    relay.resume()
    assert "a newer run took over" in last_words(older)
    assert_is_cut(ring, parts=3)


def test_a_graph_that_changes_throughout(ring):
    """Guests come and go. Each is tied to one person, so its right part is that person's."""
    gp, ended, rounds = GPart(ring.driver), threading.Event(), []
    arrive = "MATCH (p:Person) WHERE p.n % 150 = $turn % 150 CREATE (p)<-[:VISITS]-(:Guest {n: -1 - p.n - $turn * 100000})"

    def churn():
        while not ended.is_set():
            ring.driver.execute_query(arrive, turn=len(rounds))
            ring.driver.execute_query("MATCH (g:Guest) WHERE rand() < 0.1 DETACH DELETE g")
            rounds.append(None)

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        # If the guests' writer loses a deadlock, it may sleep through a whole turn.
        while True:
            for keys in ({}, {"key_property": "n"}):
                result = gp.partition(parts=4, write_property="part", **keys)
                assert result.node_properties_written + result.nodes_missed == result.node_count
                assert result.node_count > NODES or not keys
                assert gp.sync().nodes_edited == 0
            if len(rounds) > 3 or not writer.is_alive():
                break
    finally:
        ended.set()
        writer.join()
    apart = "MATCH (g:Guest)-->(p) WHERE g.part IS NOT NULL RETURN sum(toInteger(g.part <> p.part))"
    assert (len(rounds) > 3, ring.value(apart) < 10) == (True, True)
    ring.rows("MATCH (g:Guest) DETACH DELETE g")
    assert_running_again_succeeds(ring)


def test_a_server_restart_during_the_write(ring, start):
    with suppress(neo4j.exceptions.DriverError), locking(ring, IN_SECOND_BATCH) as other:
        process = start(*ONE_THREAD, "--key-property", "n")
        await_blocked(ring)
        psutil.Process(ring.server.status().pid).kill()
        other.close()
    ring.restart()
    # It gives up if the server is away for longer than the driver tries.
    if said := last_words(process):
        assert said == "Error: the connection to Neo4j failed. Check that the server is up."
        assert states(ring) == ["unfinished"]
    else:
        assert_is_cut(ring)
    assert_running_again_succeeds(ring)


def test_a_server_whose_disk_is_full(ring, start):
    server = psutil.Process(ring.server.status().pid)
    limits = server.rlimit(psutil.RLIMIT_FSIZE)
    with locking(ring, IN_SECOND_BATCH) as other:
        process = start(*ONE_THREAD)
        await_blocked(ring)
        server.rlimit(psutil.RLIMIT_FSIZE, (1000, limits[1]))
        other.close()
    assert last_words(process).startswith("Error: ")
    server.rlimit(psutil.RLIMIT_FSIZE, limits)
    ring.restart()
    assert states(ring) == ["unfinished"]
    assert_running_again_succeeds(ring)


@pytest.mark.parametrize("nodes", [45_000])
def test_a_server_with_little_memory_and_time_for_a_transaction(ring, start, nodes):
    ring.restart(
        "db.memory.transaction.max=5m\ndb.transaction.timeout=6s\n"
        "db.transaction.monitor.check.interval=100ms\n"
    )
    with pytest.raises(neo4j.exceptions.Neo4jError, match="memory"):
        ring.rows(neo4j.Query("MATCH (p:Person) WHERE p.n < 20000 SET p.part = 0", timeout=0))
    with locking(ring, 30_000):
        assert "timeout" in last_words(start(*PARTITION))
    assert states(ring) == ["unfinished"]
    with pytest.raises(GPartError, match="partly written"):
        GPart(ring.driver).evaluate(partition_property="part")
    assert_running_again_succeeds(ring, nodes)
