"""Running a workload's queries, to find what their calls read."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph, Integers
from gpart_neo4j.graph.workload import Calls, Paths, Workload, WorkloadQuery, abbreviate
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.parameters import from_json
from gpart_neo4j.stores.neo4j.driver.user_query import UserQuery, require_allowed
from gpart_neo4j.stores.neo4j.read.workload import calls, paths
from gpart_neo4j.stores.neo4j.read.workload.numbering import NumberedGraph
from gpart_neo4j.stores.request import Request

_MAX_THREADS = 4


class _Found(NamedTuple):
    calls: Calls
    paths: Paths | None = None
    start_label: str | None = None


def pull(connection: Connection, request: Request, graph: Graph, ids: Integers) -> Workload:
    """The request's workload on `graph`, whose nodes have these ids."""
    require_allowed(connection, "workload")
    numbered, queries = NumberedGraph(graph, ids), request.workload
    total = sum(query.frequency for query in queries)

    def run(position: int, query: WorkloadQuery) -> _Found | None:
        name = f"query {position + 1} of the `workload` ({abbreviate(query.text)!r})"
        # Half of the effort is shared out evenly, so that a rare query gets a score too.
        effort = (query.frequency / total + 1 / len(queries)) / 2
        found = _pull_query(connection, query, name, numbered, effort)
        if not found and request.not_inherited([query.text]):
            detail = " with any of its `parameters`" if query.parameters else ""
            raise UsageError(f"{name} matches nothing among the selected nodes{detail}.")
        return found

    queries_as_run = list(queries)
    pieces, all_paths, load = [], list[Paths](), np.zeros(graph.num_nodes)
    with (
        progress.stage("Running the workload", len(queries)) as advance,
        ThreadPoolExecutor(min(request.threads, _MAX_THREADS)) as pool,
    ):
        for position, found in enumerate(pool.map(run, range(len(queries)), queries)):
            advance(1)
            if not found:
                continue
            if not (found.paths or queries[position].parameters):  # It is one call, with none.
                queries_as_run[position] = queries[position]._replace(parameters=[{}])
            frequency = queries[position].frequency
            pieces.append(found.calls.as_query(position, frequency))
            all_paths += filter(None, [found.paths])
            if found.start_label:
                can_start = graph.having(found.start_label)
                load += can_start * frequency / (can_start.sum() or 1)
    return Workload(queries_as_run, Calls.concatenate(pieces), paths.concatenate(all_paths), load)


def _pull_query(
    connection: Connection, query: WorkloadQuery, name: str, numbered: NumberedGraph, effort: float
) -> _Found | None:
    if query.parameters is None:
        asked = UserQuery(connection, "workload", query.text, name=name)
        if found := asked.paths(numbered.type_codes):
            traced = paths.as_calls(found, numbered, query.frequency)
            return _Found(*traced) if traced else None
    samples = from_json(query.parameters or [{}])
    try:
        called = calls.pull(connection, query.text, samples, numbered, effort)
    except UsageError as error:
        raise UsageError(f"{name} cannot be used: {error}") from error
    return _Found(called[0], start_label=called[1]) if called else None
