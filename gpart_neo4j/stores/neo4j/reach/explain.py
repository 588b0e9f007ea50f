"""Asking Neo4j for a query's plan, to get its reach."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpart_neo4j.errors import RefusedError, UsageError
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.reach.plan import reach_of_plan
from gpart_neo4j.stores.neo4j.reach.query_text import QueryText, with_parameters
from gpart_neo4j.stores.neo4j.reach.steps import Reach


def reach_of(connection: Connection, query: str, parameters: Mapping[str, Any]) -> Reach:
    """Work out what a query can reach, or refuse it. `parameters` only help Neo4j to plan."""
    written = QueryText(query)
    written.require_portable()
    general, literals = with_parameters(query)
    try:
        summary = connection.run(f"EXPLAIN {general}", {**parameters, **literals}).summary
    except UsageError:
        # The query is wrong, and the message should quote it as written. Or it needs a literal.
        summary, literals = connection.run(f"EXPLAIN {query}", parameters).summary, {}
    if summary.query_type != "r" or not summary.plan:
        raise RefusedError("the query writes, and shards are only read. Send writes to the source.")
    return replace(reach_of_plan(summary.plan, written), literals=literals)
