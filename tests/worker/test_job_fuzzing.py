"""Whatever a job node holds, it stops no worker, no later job and no listing."""

import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from neo4j.exceptions import Neo4jError

from gpart_neo4j.stores.neo4j.driver.cypher import quote
from gpart_neo4j.stores.neo4j.metadata.queue import BOOKKEEPING

GOOD = {"operation": "'partition'", "parts": "2", "quality": "'fast'", "writeProperty": "'part'"}
DEEP = '{"parts": ' + "[" * 100_000 + "]" * 100_000 + "}"
PARAMETERS = {
    "deep": DEEP,
    "surrogate": '{"\\ud800": 1}',
    "huge": "A" * 1_000_000,
    "bytes": b"\xff\x00",
    "nul": "a\x00b",
}
OWN_WORKER = "COLLECT { MATCH (w:GPartWorker) RETURN w.workerId }[0]"
# Cypher expressions, since the driver can neither send nor receive some of their values.
VALUES = [
    *(f"${name}" for name in PARAMETERS),
    *("''", "'same'", "'queued'", "'running'", "'succeeded'", "'failed'", "'stream'", "'\\uD800'"),
    *("'{}'", "'{'", "'[]'", "'null'", "'{\"parts\": 1e999}'", f"'{{\"parts\": {'9' * 5000}}}'"),
    *("0", "-1", "2", "9223372036854775807", "1.5", "0.0 / 0.0", "true"),
    *("[]", "['']", "['queued']", "['part']", "range(1, 100000)", "[date('+10000-01-01')]"),
    *("date('-0001-01-01')", "localdatetime('+999999999-12-31T23:59')", "time('12:00-18:00')"),
    *("datetime('+99999-01-01T00:00[Europe/Paris]')", "duration({months: 9000000000})"),
    "point({x: 1, y: 2})",
    OWN_WORKER,
    "null",
]
KEYS = [*sorted(BOOKKEEPING), "parts", "writeProperty", "nodeLabels", "no `such` key"]
fuzzing = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=6)
odd_jobs = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), min_size=1, max_size=6)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)
json_maps = st.dictionaries(st.text(), json_values, max_size=4)
json_fuzzing = settings(fuzzing, max_examples=100)


def create(db, job):
    values = ", ".join(f"{quote(key)}: {value}" for key, value in job.items())
    used = {name: value for name, value in PARAMETERS.items() if f"${name}" in job.values()}
    return db.value(f"CREATE (j:GPartJob) SET j = {{{values}}} RETURN elementId(j)", **used)


def ending(db, node):
    return db.until(
        "MATCH (j) WHERE elementId(j) = $node AND j.status IN ['succeeded', 'failed']"
        " RETURN [j.status, toStringOrNull(j.error)]",
        node=node,
    )


def assert_listed(db, cli, count):
    assert len(db.rows("CALL gpart.listJobs()")) == count
    assert len(json.loads(cli("jobs", "--json").stdout)) == count
    assert cli("jobs").exit_code == 0


def assert_all_end(db, cli, jobs):
    nodes = [create(db, GOOD | job) for job in jobs]
    assert ending(db, create(db, GOOD)) == ["succeeded", None]
    for job, node in zip(jobs, nodes, strict=True):
        status, error = ending(db, node)
        if status == "failed" and job.get("status") != "'failed'":
            assert 0 < len(error) < 3000, job
            assert "worker's log" not in error, job
    assert_listed(db, cli, len(jobs) + 1)


@fuzzing
@given(jobs=st.lists(odd_jobs, min_size=8, max_size=8))
@example(
    jobs=[
        {"config": "$deep"},
        {"config": "$surrogate"},
        {"status": "'queued'", "createdAt": "datetime()"},
    ]
)
@example(jobs=[{"jobId": "'same'"}, {"jobId": "'same'"}, {"operation": "$huge"}])
@example(
    jobs=[{"status": "'running'", "worker": OWN_WORKER, "attempts": value} for value in VALUES]
)
def test_an_odd_job_ends_and_stops_no_later_one(cliques, cli, start_worker, jobs):
    cliques.rows("MATCH (j:GPartJob) DELETE j")
    if not cliques.rows("MATCH (w:GPartWorker) RETURN 1"):
        start_worker()
    assert_all_end(cliques, cli, jobs)


@fuzzing
@given(jobs=st.lists(odd_jobs, min_size=8, max_size=8))
@example(jobs=[dict.fromkeys(KEYS, value) for value in VALUES if value != "$huge"])
@example(jobs=[{"status": "'succeeded'", "result": value} for value in VALUES])
def test_odd_jobs_are_listed_before_any_worker_has_seen_them(db, cli, jobs):
    db.rows("MATCH (j:GPartJob) DELETE j")
    for job in jobs:
        create(db, job)
    assert_listed(db, cli, len(jobs))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"config": "$deep"}, "recursion limit"),
        ({"config": "$surrogate"}, "written as JSON"),
        ({"status": "'pending'"}, "status must be queued"),
        ({"mode": "'strem'"}, "Did you mean 'stream'"),
        ({"writeProperty": "date('+10000-01-01')"}, "writeProperty cannot be +10000-01-01"),
    ],
)
def test_a_bad_job_says_what_is_wrong(cliques, start_worker, job, message):
    start_worker()
    assert message in ending(cliques, create(cliques, GOOD | job))[1]


def parsed_by_java(db, text):
    """The map that the plugin reads from `text`, or else its complaint."""
    db.rows("MERGE (j:GPartJob {jobId: 'j', status: 'succeeded'}) SET j.result = $text", text=text)
    return db.value("CALL gpart.listJobs('j') YIELD result, error RETURN coalesce(result, error)")


def canonical(value):
    """Text that tells 1 from 1.0 and from true, and in which NaN equals itself."""
    return json.dumps(value, sort_keys=True)


@json_fuzzing
@given(value=json_maps, indent=st.sampled_from([None, 1, "\r\t"]), escaped=st.booleans())
def test_the_plugin_reads_what_python_writes(db, value, indent, escaped):
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)
    assert canonical(parsed_by_java(db, f" {text}\n")) == canonical(value)


@json_fuzzing
@given(value=json_maps, data=st.data())
def test_the_plugin_refuses_damaged_json_exactly_when_python_does(db, value, data):
    text = json.dumps(value, ensure_ascii=False)
    start = data.draw(st.integers(0, len(text) - 1))
    rest = data.draw(st.sampled_from(["", text[start:], text[start + 1 :]]))
    text = text[:start] + data.draw(st.sampled_from(["", *'{}[],:"\\-+.e \n'])) + rest
    try:
        json.loads(text)
    except ValueError:
        assert "cannot be read" in parsed_by_java(db, text)
    else:
        assert isinstance(parsed_by_java(db, text), dict)


def test_the_plugin_reads_json_at_its_limits(db):
    assert parsed_by_java(db, json.dumps({"n": [2**63, -(2**63), 10**400]})) == {
        "n": [2.0**63, -(2**63), float("inf")]
    }
    assert [*parsed_by_java(db, '{"a": "\\ud800"}')] == ["a"]
    assert "nested too deeply" in parsed_by_java(db, DEEP)


@json_fuzzing
@given(value=json_maps)
def test_python_reads_what_the_plugin_writes(db, value):
    job = db.value("CALL gpart.submit('partition', $value)", value=value)
    written = db.value("MATCH (j:GPartJob {jobId: $job}) RETURN j.config", job=job)
    assert canonical(json.loads(written)) == canonical(value)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("reduce(nest = [], i IN range(1, 300) | [nest])", "nested too deeply"),
        ("split('😀', '')[0]", "written as JSON"),
        ("0.0 / 0.0", "nodeLabels cannot be nan"),
    ],
)
def test_a_call_with_what_json_cannot_carry_fails(cliques, start_worker, value, message):
    start_worker()
    with pytest.raises(Neo4jError, match=message):
        cliques.rows(f"CALL gpart.partition.stats({{parts: 2, nodeLabels: {value}}})")
