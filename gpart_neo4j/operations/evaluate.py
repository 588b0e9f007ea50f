"""`evaluate`: score an assignment that is already on the nodes."""

from typing import Any

from gpart_neo4j import columns
from gpart_neo4j.graph import Graph
from gpart_neo4j.operations import footprints
from gpart_neo4j.operations.base import Context, Operation, Outcome, execute
from gpart_neo4j.operations.estimates import Estimate
from gpart_neo4j.operations.keys import Name
from gpart_neo4j.operations.weighting import CutKeys, CutResult, cut_figures


class EvaluateConfig(CutKeys):
    """Score any existing assignment of nodes to parts: gpart's, a hash, or a clustering."""

    partition_property: Name
    """The property that holds each node's part. Its values may have any type."""


class EvaluateResult(CutResult):
    part_ids: list[Any]
    """The value that names each part, in the order of the part sizes."""
    unassigned_node_count: int
    """The nodes that lack the property. They and their relationships are not scored."""


def evaluate(context: Context, config: EvaluateConfig) -> EvaluateResult:
    def compute(graph: Graph) -> Outcome:
        name = config.partition_property
        values, part = columns.categories(graph.properties[name], name)
        assigned = part >= 0
        scored = config.weigh_relationships(graph)
        if not assigned.all():
            scored = scored.subgraph(assigned)
        scores = config.scores(scored, part[assigned], len(values))
        part_ids = [
            value if isinstance(value, str | int | float) else str(value) for value in values
        ]
        unassigned = graph.num_nodes - scored.num_nodes
        return Outcome(
            scores | {"part_ids": part_ids, "unassigned_node_count": unassigned},
            figures=lambda rows: cut_figures(scored, part[assigned], part_ids),
        )

    request = config.cut_request(config.partition_property, with_types=context.reports)
    request = context.limited(request, footprints.scoring)
    return execute(context, config, EvaluateResult, compute, request)


def estimate_evaluate(context: Context, config: EvaluateConfig) -> Estimate:
    return context.estimate(config.weighted_request(), footprints.scoring)


EVALUATE = Operation("evaluate", EvaluateConfig, evaluate, estimate_evaluate, reports=True)
