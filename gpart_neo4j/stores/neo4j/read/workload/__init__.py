"""Running a workload's queries, to find what their calls read."""

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph, Integers
from gpart_neo4j.graph.workload import Calls, Workload, abbreviate
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.parameters import from_json
from gpart_neo4j.stores.neo4j.driver.user_query import UserQuery
from gpart_neo4j.stores.neo4j.read.workload import calls, paths
from gpart_neo4j.stores.neo4j.read.workload.numbering import NumberedGraph
from gpart_neo4j.stores.request import Request


def pull(connection: Connection, request: Request, graph: Graph, ids: Integers) -> Workload:
    """The request's workload on `graph`, whose nodes have these ids."""
    numbered, queries = NumberedGraph(graph, ids), request.workload
    total = sum(query.frequency for query in queries)
    pieces, all_paths, load = [], [], np.zeros(graph.num_nodes)
    for position, query in enumerate(progress.track(queries, "Running the workload")):
        name = f"query {position + 1} of the `workload` ({abbreviate(query.text)!r})"
        asked = UserQuery(connection, "workload", query.text, name=name)
        # Half of the effort is shared out evenly, so that a rare query gets a score too.
        effort = (query.frequency / total + 1 / len(queries)) / 2
        if query.parameters is None and (traced := paths.pull(asked, numbered, query.frequency)):
            pieces.append(traced[0].as_query(position, query.frequency))
            all_paths.append(traced[1])
        elif query.parameters and (
            called := calls.pull(asked, from_json(query.parameters), numbered, effort)
        ):
            pieces.append(called[0].as_query(position, query.frequency))
            load[called[1]] += query.frequency / (called[1].sum() or 1)
        elif request.not_inherited([query.text]):
            detail = " with any of its `parameters`" if query.parameters else ""
            raise UsageError(f"{name} matches nothing among the selected nodes{detail}.")
    return Workload(queries, Calls.concatenate(pieces), paths.concatenate(all_paths), load)
