"""The share of a workload's calls that one shard answers, and the result that reports it."""

from collections.abc import Collection
from typing import Annotated, Any, TypedDict

import numpy as np

from gpart_neo4j.graph.workload import Workload, abbreviate
from gpart_neo4j.operations.core.results import Printed, Summary, TextForm
from gpart_neo4j.sharding.layout import Layout


class QueryScore(TypedDict):
    """One query of a workload, and the share of its calls that one shard answers."""

    query: str
    frequency: float
    share: float


class WorkloadScores(Summary):
    """How many of a workload's calls need no second shard."""

    local_call_share: float | None = None
    """The estimated fraction of new calls of the workload's queries that one shard answers. Only an
    export counts the copies that it makes for them."""
    queries: Annotated[list[QueryScore] | None, Printed.NEVER] = None
    """Each query of the workload, with its frequency, and that fraction as its share."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if self.queries:
            rows = [
                [f"{q['share']:.1%}", f"{q['frequency']:g}", abbreviate(q["query"])]
                for q in self.queries
            ]
            form.tables.append([["one shard", "frequency", "query"], *rows])
        return form


def workload_scores(
    layout: Layout, workload: Workload, refused: Collection[int] = ()
) -> dict[str, Any]:
    """The fields of `WorkloadScores`. A recorded query that no longer matches has no score.

    No call of the queries at the positions `refused` is answered.
    """
    from gpart_neo4j.sharding.copies.gaps import Gaps

    calls = workload.calls
    is_local = Gaps.find(layout, calls).is_local() & ~np.isin(calls.query, [*refused])
    local = np.bincount(calls.query, calls.test_weight * is_local)
    total = np.bincount(calls.query, calls.test_weight)
    return {
        "local_call_share": float(local.sum() / total.sum()) if total.any() else None,
        "queries": [
            QueryScore(query=query.text, frequency=query.frequency, share=float(part / whole))
            for query, part, whole in zip(workload.queries, local, total, strict=False)
            if whole
        ],
    }
