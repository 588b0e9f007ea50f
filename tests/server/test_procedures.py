"""CALL gpart.*, with the same jar on each server."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from neo4j.exceptions import Neo4jError

import gpart_neo4j
from gpart_neo4j.operations.models import ModelInfo

pytestmark = pytest.mark.every_server

EXAMPLES = Path(__file__).parents[2] / "cypher"
LEFTOVERS = "MATCH (n:GPartJob|GPartRows) RETURN count(n)"
RESULTS = {
    **{f"partition.{mode}": gpart_neo4j.PartitionResult for mode in ("write", "stats")},
    **{f"classify.{mode}": gpart_neo4j.ClassifyResult for mode in ("write", "stats")},
    **{f"predict.{mode}": gpart_neo4j.PredictResult for mode in ("write", "stats")},
    **{f"{op}.write.estimate": gpart_neo4j.Estimate for op in ("partition", "classify", "predict")},
    **{f"embed.{mode}": gpart_neo4j.EmbedResult for mode in ("write", "stats")},
    **{f"predictLinks.{mode}": gpart_neo4j.PredictLinksResult for mode in ("write", "stats")},
    "evaluate": gpart_neo4j.EvaluateResult,
    "sync": gpart_neo4j.SyncResult,
    "trainGap": gpart_neo4j.TrainGapResult,
    "listModels": ModelInfo,
    "dropModel": ModelInfo,
}


@pytest.fixture
def teams(cliques, start_worker):
    start_worker()
    cliques.rows(
        "MATCH (p:Person) WHERE p.n % 10 < 7 SET p.team = ['a\"', 'é\\n', 'c', 'd'][p.n / 10]"
    )
    return cliques


def cypher_type(schema):
    if not schema.keys() & {"type", "anyOf", "$ref"}:
        return "ANY"
    kinds = {option.get("type") for option in schema.get("anyOf", [schema])} - {"null"}
    names = {"integer": "INTEGER", "number": "FLOAT", "string": "STRING", "array": "LIST"}
    names["boolean"] = "BOOLEAN"
    return " | ".join(sorted((names.get(kind, "MAP") for kind in kinds), reverse=True))


def test_the_columns_are_the_python_results_fields(db):
    listed = dict(db.rows("SHOW PROCEDURES YIELD name, returnDescription"))
    for name, result in RESULTS.items():
        columns = {c["name"]: c["type"].split("<")[0] for c in listed[f"gpart.{name}"]}
        fields = result.model_json_schema(by_alias=True)["properties"]
        assert columns == {key: cypher_type(schema) for key, schema in fields.items()}, name


def test_whatever_queues_a_job_needs_write_permission(db):
    reading = "SHOW PROCEDURES YIELD name, mode WHERE name STARTS WITH 'gpart.' AND mode <> 'WRITE'"
    assert db.rows(f"{reading} RETURN name") == [
        ["gpart.listJobs"],
        ["gpart.listModels"],
        ["gpart.version"],
    ]


def test_write_stats_and_stream_agree_and_leave_nothing_behind(teams):
    config = {"parts": 4, "concurrency": 1}
    assert teams.value("CALL gpart.partition.stats($c) YIELD edgeCut RETURN edgeCut", c=config) == 4
    streamed = teams.rows("CALL gpart.partition.stream($c)", c=config)
    teams.rows("CALL gpart.partition.write($c)", c=config | {"writeProperty": "part"})
    assert sorted(streamed) == sorted(teams.rows("MATCH (p:Person) RETURN elementId(p), p.part"))
    assert (
        len(
            teams.rows(
                "CALL gpart.partition.stream($c) YIELD nodeId RETURN nodeId LIMIT 1", c=config
            )
        )
        == 1
    )
    assert (
        teams.value("CALL gpart.evaluate({partitionProperty: 'part'}) YIELD edgeCut RETURN edgeCut")
        == 4
    )
    assert teams.value(LEFTOVERS) == 0


def test_a_model_is_trained_listed_used_and_dropped(teams):
    teams.rows(
        "CALL gpart.classify.stats({targetProperty: 'team', modelName: 'm', quality: 'fast'})"
    )
    assert teams.rows(
        "CALL gpart.listModels() YIELD name, description RETURN name, description.classes"
    ) == [["m", ['a"', "c", "d", "é\n"]]]
    right = teams.value(
        "CALL gpart.predict.stream({modelName: 'm'}) YIELD nodeId, predictedClass, predictedProbability"
        " MATCH (p) WHERE elementId(p) = nodeId AND p.team = predictedClass AND predictedProbability > 0.25"
        " RETURN count(p)"
    )
    assert right == 28
    reasons = teams.rows(
        "CALL gpart.predict.stream({modelName: 'm', explain: true}) YIELD nodeId, explanation"
        " UNWIND explanation AS reason WITH gpart.util.asNode(nodeId) AS p, reason"
        " WHERE reason.kind = 'neighbor target'"
        " RETURN EXISTS { (p)--(q {team: reason.value}) WHERE reason.neighbor IN [q.id, elementId(q)] }"
    )
    assert {is_true for (is_true,) in reasons} == {True}
    assert (
        teams.value(
            "CALL gpart.predict.write.estimate({modelName: 'm'}) YIELD nodeCount RETURN nodeCount"
        )
        == 40
    )
    assert teams.value("CALL gpart.dropModel('m') YIELD kind RETURN kind") == "classifier"
    assert (
        teams.value(
            "CALL gpart.trainGap({modelName: 'g', parts: 2, epochs: 1}) YIELD graphCount RETURN graphCount"
        )
        == 1
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("partition.stats({parts: 2, nodeLables: ['x']})", "Did you mean 'nodeLabels'?"),
        ("partition.write({parts: 2})", "writeProperty is required"),
        ("partition.stream({parts: 2, writeProperty: 'p'})", "stream writes no properties"),
        ("partition.stats({parts: 2, nodeQuery: 'MATCH (n) RETURN n'})", "--allow-cypher"),
        ("partition.stats({parts: 2, output: '/tmp/x.csv'})", "no key named 'output'"),
        ("partition.stats({parts: 2, database: 'system'})", "no key named 'database'"),
        ("partition.stats({parts: 2, modelName: '../m'})", "modelName cannot be"),
        ("classify.stats({targetProperty: 'team', textModel: '/etc'})", "--allow-text-model"),
        ("partition.stats({parts: date()})", "plain values"),
        ("cancel('nothing')", "no job with the id"),
    ],
)
def test_a_wrong_or_forbidden_call_names_its_cause(teams, call, message):
    with pytest.raises(Neo4jError, match=re.escape(message)):
        teams.rows(f"CALL gpart.{call}")
    assert teams.value(LEFTOVERS) == 0


def test_with_no_worker_a_call_fails_and_says_how_to_start_one(cliques):
    with pytest.raises(Neo4jError, match="gpart worker"):
        cliques.rows("CALL gpart.partition.stats({parts: 2})")
    assert cliques.rows("CALL gpart.version()")[0][1] == []
    assert cliques.value(LEFTOVERS) == 0


def test_a_caller_that_holds_its_jobs_locks_gets_an_error(teams):
    with pytest.raises(Neo4jError, match="holds locks"):
        teams.rows(
            "MATCH (p:Person) SET p.seen = true WITH count(p) AS people"
            " CALL gpart.partition.write({parts: 2, writeProperty: 'part'}) YIELD edgeCut RETURN edgeCut"
        )
    assert teams.value("CALL gpart.partition.stats({parts: 4}) YIELD edgeCut RETURN edgeCut") == 4
    assert teams.value("MATCH (p) RETURN count(p.part)") == 0


def test_a_caller_that_cannot_see_the_workers_transactions_still_gets_that_error(cliques):
    # Community has no privileges. Such a user sees this node, and no blocked transaction.
    cliques.rows(
        "CREATE (:GPartWorker {aliveUntil: datetime() + duration('PT1H'), waitsForLock: true})"
    )
    with pytest.raises(Neo4jError, match="holds locks"):
        cliques.rows(
            "MATCH (p:Person) SET p.seen = true WITH count(p) AS people"
            " CALL gpart.partition.stats({parts: 2}) YIELD edgeCut RETURN edgeCut"
        )


def test_each_of_many_failing_calls_gets_its_own_error(teams, start_worker):
    def call(number):
        with pytest.raises(Neo4jError, match=f"no key named 'key{number}'"):
            teams.rows("CALL gpart.partition.stats($c)", c={"parts": 2, f"key{number}": 1})

    start_worker()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(200)))
    assert teams.value(LEFTOVERS) == 0


def test_ending_the_calling_transaction_cancels_the_job(teams, stall):
    def terminate():
        teams.until("MATCH (j:GPartJob) WHERE j.progress STARTS WITH 'Stalling' RETURN true")
        ids = teams.value(
            "SHOW TRANSACTIONS YIELD transactionId, currentQuery WHERE currentQuery STARTS WITH 'CALL gpart'"
            " RETURN collect(transactionId)"
        )
        teams.rows("TERMINATE TRANSACTIONS $ids", ids=ids)

    threading.Thread(target=terminate).start()
    with pytest.raises(Neo4jError, match="terminated"):
        teams.rows("CALL gpart.partition.write({parts: 2, writeProperty: 'part'})")
    # The one worker is free again, though the stall has not been lifted.
    assert (
        teams.value("CALL gpart.evaluate({partitionProperty: 'team'}) YIELD edgeCut RETURN edgeCut")
        == 4
    )
    assert teams.value(LEFTOVERS) == teams.value("MATCH (p) RETURN count(p.part)") == 0


def test_a_submitted_job_is_listed_and_can_be_cancelled(db):
    job = db.value("CALL gpart.submit('partition', {parts: 2})")
    assert db.rows("CALL gpart.listJobs() YIELD jobId, status RETURN *") == [[job, "queued"]]
    assert db.value("CALL gpart.cancel($id) YIELD status RETURN status", id=job) == "cancelled"


def test_a_plain_job_that_no_worker_has_seen_can_be_cancelled(db):
    db.rows("CREATE (:GPartJob {jobId: 7}), (:GPartJob {jobId: '7'}), (:GPartJob {jobId: 'other'})")
    assert db.rows("CALL gpart.cancel('7') YIELD status RETURN status") == [["cancelled"]] * 2
    assert db.value("CALL gpart.listJobs('other') YIELD status RETURN status") == "queued"


@pytest.mark.parametrize("script", ["partition", "classify", "jobs"])
def test_the_example_scripts_run(teams, script):
    *_, last = (
        teams.rows(text) for text in (EXAMPLES / f"{script}.cypher").read_text().split(";")[:-1]
    )
    assert last
    teams.until(
        "MATCH (j:GPartJob) WITH collect(j) AS jobs RETURN all(j IN jobs WHERE j.status = 'succeeded')"
    )
