"""The key `explain`, which every operation that applies a node model has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from gpart_neo4j.graph import Matrix
from gpart_neo4j.graph.outputs import EXPLANATION
from gpart_neo4j.operations.config.features import PredictionKeys
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Outcome
from gpart_neo4j.operations.core.operation import OutputColumn
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.request import Request

if TYPE_CHECKING:
    from gpart_neo4j.learning.data import TrainingData
    from gpart_neo4j.learning.supervised import SupervisedModel

COLUMN = OutputColumn(EXPLANATION, list[dict[str, Any]])
_UNSEEN = LeftOut(
    name=EXPLANATION,
    reason="nothing would show it. Pass --output or --report or, from Cypher, call stream",
)


def requested(request: Request, context: Context, keys: PredictionKeys) -> Request:
    """The request with what explanations need, if anyone will see them."""
    return replace(request, names_all_nodes=keys.explain and context.identify is not None)


def added(
    outcome: Outcome, model: "SupervisedModel", data: "TrainingData", answers: Matrix, threads: int
) -> Outcome:
    """The outcome with the reasons for the target nodes' `answers`, if they were `requested`."""
    if data.graph.keys is None:
        return replace(outcome, left_out=[*outcome.left_out, _UNSEEN])
    with devices.using(outcome.device, threads, data.num_nodes) as device:
        reasons = model.explain(data, answers, device)
    columns = {**outcome.outputs.node_properties, EXPLANATION: reasons}
    return replace(outcome, outputs=replace(outcome.outputs, node_properties=columns))


def printed(rows: Sequence[Mapping[str, Any]]) -> list[Sequence[Sequence[Any]]]:
    """For a terminal: a table of the rows' answers, and one with a line for each reason."""
    names = [name for name in rows[0] if name != EXPLANATION]
    keys = [*takewhile(lambda name: name not in ("predictedClass", "predictedValue"), names)]
    reasons = [
        [*(row[key] for key in keys), reason["strength"], reason["text"]]
        for row in rows
        for reason in row[EXPLANATION]
    ]
    answers = [[row[name] for name in names] for row in rows]
    return [[names, *answers], [[*keys, "strength", "reason"], *reasons]]
