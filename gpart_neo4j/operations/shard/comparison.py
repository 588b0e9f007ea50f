"""Running a workload's sample calls on deployed shards and on their source, to compare the rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, Literal

from gpart_neo4j.errors import DatabaseError, GPartError, UsageError
from gpart_neo4j.graph.workload import abbreviate
from gpart_neo4j.operations.config.weighting import Query
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.shard import scope
from gpart_neo4j.operations.shard.deploy import ComparedQuery
from gpart_neo4j.operations.shard.router import Router
from gpart_neo4j.operations.shard.state import read_state
from gpart_neo4j.operations.shard.verify import SHARD_VERIFY
from gpart_neo4j.runtime import progress
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.parameters import from_json
from gpart_neo4j.stores.neo4j.driver.records import as_multiset

MAX_CALLS_PER_QUERY = 50

_PAGING = re.compile(r"\b(?:LIMIT|SKIP|OFFSET)\b(?:\s+(?:\d+|\$\w+))?", re.I)
# Equal graphs can give different rows where a query picks from a list or among equal paths.
_PICKS_ONE = re.compile(
    r"\b(?:head|last|tail|reduce|shortestPath)\s*\(|\bSHORTEST\b|=\s*ANY\b|[\w)\]]\[[-\d.$\w ]+\]",
    re.I,
)


def compare_workload(
    context: Context, archive: Archive, shards: Sequence[Connection]
) -> tuple[list[ComparedQuery], list[LeftOut]]:
    """Compare each query that has sample parameters, and say what could not be compared."""
    queries = [q for q in map(Query.of, archive.manifest.get("workload") or ()) if q.parameters]
    if not queries:
        return [], []
    try:
        source = context.database("the comparison").connection
        if source.database_id() != archive.manifest["source"] or read_state(source):
            raise UsageError("gpart is connected to another database than the export's source.")
        with closing(Router(shards)) as router:
            comparison = _Comparison(router, source)
            found = [comparison.of(query) for query in progress.track(queries, "Comparing rows")]
    except (UsageError, DatabaseError) as error:
        return [], [LeftOut(name="workload", reason=f"its rows were not compared: {error}")]
    if any(each.differing for each in found) and not _is_as_exported(context, archive):
        reason = "it has changed since the export, so rows that differ are inconclusive"
        comparison.left_out["the source"] = reason
        cleared = {"differing": 0, "differing_parameters": None}
        found = [
            q.model_copy(update=cleared | {"inconclusive": q.inconclusive + q.differing})
            for q in found
        ]
    return found, scope.as_left_out(comparison.left_out)


class _Comparison:
    def __init__(self, router: Router, source: Connection) -> None:
        self._router, self._source = router, source
        self.left_out: dict[str, str] = {}
        """The first refusal of each query that was refused."""

    def of(self, query: Query) -> ComparedQuery:
        samples = query.parameters or []
        calls = samples[:: -(-len(samples) // MAX_CALLS_PER_QUERY)]
        counts, example = Counter[str](), None
        for sample in calls:
            parameters = from_json(sample)
            # The router goes first, so that the source runs nothing that the router refuses.
            try:
                answer = self._router.execute(query.query, parameters)
                expected = self._rows(query.query, parameters)
            except UsageError as error:
                counts["refused"] += 1
                self.left_out.setdefault(abbreviate(query.query), f"refused: {error}")
                continue
            counts["on_one_shard"] += answer.shard_count == 1
            if as_multiset(answer.records) != expected:
                counts[verdict := self._judge(query.query, parameters, expected)] += 1
                example = sample if verdict == "differing" else example
        names = ("differing", "inconclusive", "refused", "on_one_shard")
        return ComparedQuery(
            query=query.query,
            calls=len(calls),
            differing_parameters=example,
            **{name: counts[name] for name in names},
        )

    def _judge(
        self, query: str, parameters: Mapping[str, Any], expected: Counter[str]
    ) -> Literal["differing", "inconclusive"]:
        """Tell whether a call's rows differ by a fault, or by a choice that Cypher leaves open."""
        if _PICKS_ONE.search(query) or self._rows(query, parameters) != expected:
            return "inconclusive"
        if (unlimited := _PAGING.sub("", query)) == query:
            return "differing"
        # Ties decide which rows pass a limit. Without the limit, they do not matter.
        try:
            found = as_multiset(self._router.execute(unlimited, parameters).records)
            return "inconclusive" if found == self._rows(unlimited, parameters) else "differing"
        except UsageError:
            return "inconclusive"

    def _rows(self, query: str, parameters: Mapping[str, Any]) -> Counter[str]:
        return as_multiset(self._source.run(query, parameters).records)


def _is_as_exported(context: Context, archive: Archive) -> bool:
    """Whether the source still equals the export. This reads all of both."""
    try:
        result = SHARD_VERIFY(context, {"folder": archive.folder})
    except GPartError:  # As when nodes are deleted while they are read.
        return False
    return result.identical and result.left_out == scope.as_recorded(archive)
