"""Jobs as plain nodes, and the workers that run them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gpart_neo4j.errors import UnreachableError
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.metadata import queue

FOUR = {"operation": "partition", "parts": 4, "writeProperty": "part"}
COMPOSE = yaml.safe_load((Path(__file__).parents[2] / "docker" / "compose.yaml").read_text())


def submit(db, **job):
    return db.value("CREATE (j:GPartJob) SET j = $job RETURN elementId(j)", job=job)


def reaches(db, job, *statuses):
    query = "MATCH (j) WHERE elementId(j) = $job AND j.status IN $statuses RETURN properties(j)"
    return db.until(query, job=job, statuses=statuses or ["succeeded", "failed"])


def test_a_plain_node_is_a_complete_request_and_a_bad_one_stops_nothing(cliques, start_worker):
    bad = [
        {},
        {"operation": "partiton"},
        {"operation": 7},
        FOUR | {"config": "{"},
        FOUR | {"parts": "many"},
    ]
    jobs = [submit(cliques, **job) for job in bad]
    good = submit(cliques, **FOUR, config='{"relationshipTypeWeights": {"KNOWS": 2}}')
    start_worker()
    assert json.loads(reaches(cliques, good)["result"])["edgeCut"] == 8
    causes = [
        "needs an operation",
        "Did you mean 'partition'",
        "no operation",
        "JSON",
        "parts cannot be",
    ]
    for job, cause in zip(jobs, causes, strict=True):
        assert cause in reaches(cliques, job, "failed")["error"]


def test_a_worker_that_allows_cypher_runs_it_read_only(cliques, start_worker):
    start_worker(cypher=True)
    reading = submit(cliques, **FOUR, nodeQuery="MATCH (n) WHERE n.n < 20 RETURN n")
    assert json.loads(reaches(cliques, reading)["result"])["nodeCount"] == 20
    writing = submit(cliques, **FOUR, nodeQuery="MATCH (n) SET n.x = 1 RETURN n")
    assert "must only read" in reaches(cliques, writing)["error"]


def test_a_job_runs_a_workload_only_if_cypher_is_allowed(gp, cliques, start_worker):
    workload = [{"query": "MATCH (:Person {n: $n})-->(f) RETURN f", "parameters": [{"n": 1}]}]
    gp.partition(parts=4, write_property="cut", workload=workload)
    start_worker()
    refused = reaches(cliques, submit(cliques, **FOUR, config=json.dumps({"workload": workload})))
    assert "--allow-cypher" in refused["error"]
    scored = reaches(cliques, submit(cliques, operation="evaluate", partitionProperty="cut"))
    assert json.loads(scored["result"])["queries"] is None


def test_a_job_syncs_a_result_with_a_query_only_if_cypher_is_allowed(gp, cliques, start_worker):
    gp.partition(parts=2, write_property="part", node_query="MATCH (n) WHERE n.n < 20 RETURN n")
    start_worker()
    assert "--allow-cypher" in reaches(cliques, submit(cliques, operation="sync"))["error"]


def test_jobs_on_one_property_take_turns_in_order(cliques, start_worker, stall):
    first, second = submit(cliques, **FOUR), submit(cliques, **FOUR | {"parts": 2})
    reader = submit(cliques, operation="evaluate", partitionProperty="part")
    other = submit(cliques, operation="evaluate", partitionProperty="n")
    start_worker(), start_worker()
    reaches(cliques, other, "succeeded")
    reaches(cliques, first, "running"), reaches(cliques, second, "queued")
    stall.set()
    assert json.loads(reaches(cliques, reader)["result"])["partSizes"] == [20, 20]


def test_a_worker_that_lost_its_claim_writes_no_more(cliques, start_worker, meanwhile):
    meanwhile(
        lambda: cliques.rows("MATCH (j:GPartJob) SET j.claim = 'other', j.status = 'cancelled'")
    )
    job = submit(cliques, **FOUR)
    start_worker()
    reaches(cliques, job, "cancelled")
    reaches(cliques, submit(cliques, operation="evaluate", partitionProperty="n"), "succeeded")
    assert cliques.value("MATCH (n) RETURN count(n.part) + count(n.token)") == 0
    assert "result" not in reaches(cliques, job, "cancelled")


def test_a_dead_workers_job_is_taken_over_a_bounded_number_of_times(cliques, start_worker):
    dead = {"status": "running", "worker": "gone", "claim": "c", "createdAt": 0}
    again = submit(cliques, **FOUR, **dead, jobId="a", attempts=1)
    spent = submit(cliques, **FOUR, **dead, jobId="b", attempts=queue.MAX_ATTEMPTS)
    start_worker()
    assert reaches(cliques, again, "succeeded")["attempts"] == 2
    assert "a worker died" in reaches(cliques, spent, "failed")["error"]


def test_a_worker_that_is_stopped_hands_its_job_back(cliques, start_worker, stall):
    job, worker = submit(cliques, **FOUR), start_worker()
    cliques.until("MATCH (j:GPartJob) WHERE j.progress STARTS WITH 'Stalling' RETURN true")
    worker.stop()
    assert reaches(cliques, job, "queued")["attempts"] == 0


@pytest.mark.parametrize(
    "training",
    [
        {"operation": "classify", "targetProperty": "team", "quality": "fast"},
        {"operation": "trainGap", "parts": 2, "epochs": 1},
    ],
    ids=["classify", "train-gap"],
)
def test_a_retried_job_replaces_its_own_model_and_no_other_job_does(
    cliques, start_worker, monkeypatch, training
):
    # As if the connection failed after the model was saved, and before the job was marked as done.
    def lost_once(claim, **outcome):
        monkeypatch.setattr(queue.JobClaim, "finish", finish)
        raise UnreachableError("the connection failed.")

    finish = queue.JobClaim.finish
    monkeypatch.setattr(queue.JobClaim, "finish", lost_once)
    cliques.rows("MATCH (p:Person) SET p.team = p.n / 10")
    start_worker()
    job = training | {"modelName": "m", "jobId": "nightly"}
    retried = reaches(cliques, submit(cliques, **job))
    assert (retried["status"], retried["attempts"]) == ("succeeded", 2), retried.get("error")
    cliques.rows("MATCH (j:GPartJob) DELETE j")
    assert "replaceModel" in reaches(cliques, submit(cliques, **job))["error"]


def test_only_the_rows_of_jobs_that_are_gone_are_cleared(db):
    job = submit(db, status="succeeded", claim="last")
    db.rows(
        "UNWIND [[$job, 'last'], [$job, 'earlier'], [null, 'gone']] AS row"
        " CREATE (:GPartRows {job: row[0], claim: row[1]})",
        job=job,
    )
    queue.Queue(Connection(db.driver)).recover()
    assert db.rows("MATCH (c:GPartRows) RETURN c.claim") == [["last"]]


def test_a_jobs_outcome_is_committed_before_its_status(cliques, start_worker, monkeypatch):
    """Neo4j shows a reader parts of a commit, so one commit could show the status alone."""
    update, seen = queue.JobClaim.update, []

    def watched(claim, **properties):
        if "status" in properties:
            query = "MATCH (j) WHERE elementId(j) = $job RETURN coalesce(j.result, j.error)"
            seen.append(cliques.value(query, job=claim.job.node))
        return update(claim, **properties)

    monkeypatch.setattr(queue.JobClaim, "update", watched)
    good, bad = submit(cliques, **FOUR), submit(cliques)
    start_worker()
    assert [reaches(cliques, good)["result"], reaches(cliques, bad)["error"]] == seen


def test_a_worker_says_when_it_waits_for_a_lock(cliques, start_worker):
    with cliques.driver.session() as session, session.begin_transaction() as other:
        other.run("MATCH (p:Person) SET p.seen = true").consume()
        job = submit(cliques, **FOUR)
        start_worker()
        cliques.until("MATCH (w:GPartWorker) RETURN w.waitsForLock")
    reaches(cliques, job, "succeeded")
    cliques.until("MATCH (w:GPartWorker) RETURN NOT w.waitsForLock")


@pytest.mark.every_server
def test_jobs_are_listed_cancelled_drained_and_pruned(cli, cliques):
    submit(cliques, **FOUR, jobId="unwanted"), submit(cliques, **FOUR, jobId="wanted")
    assert "cancelled" in cli("jobs", "cancel", "unwanted").stdout
    subprocess.run([sys.executable, "-m", "gpart_neo4j", "worker", "--drain"], check=True)
    assert json.loads(cli("jobs", "show", "wanted", "--json").stdout)["result"]["edgeCut"] == 4
    assert [job["status"] for job in json.loads(cli("jobs", "--json").stdout)].count(
        "succeeded"
    ) == 1
    assert cli("jobs", "prune", "--older-than", 1).stdout == "Deleted 0 jobs.\n"
    assert cli("jobs", "prune").stdout == "Deleted 2 jobs.\n"


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
@pytest.mark.lane("restarts")
def test_composes_commands_work_and_the_worker_outlives_a_server_restart(cli, cliques, tmp_path):
    plugin, service = COMPOSE["services"]["plugin"], COMPOSE["services"]["worker"]
    assert cli(*plugin["command"][:-1], tmp_path).exit_code == 0
    assert (tmp_path / "gpart.jar").is_file()

    health = service["healthcheck"]["test"][2:]
    assert cli(*health).exit_code == 1
    worker = subprocess.Popen([sys.executable, "-m", "gpart_neo4j", *service["command"]])
    try:
        cliques.until("MATCH (w:GPartWorker) RETURN true")
        assert cli(*health).exit_code == 0
        cliques.restart()
        assert reaches(cliques, submit(cliques, **FOUR))["status"] == "succeeded"
    finally:
        worker.send_signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert cliques.value("MATCH (w:GPartWorker) RETURN count(w)") == 0
