"""`evaluate`: score an assignment that is already on the nodes."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from gpart_neo4j.graph import SelectedGraph, columns
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import Name
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.execute import Existing, Outcome, execute
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.requests import subgraph_request
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.cuts.groups import ungrouped
from gpart_neo4j.operations.cuts.partition_input import COLUMN
from gpart_neo4j.operations.cuts.scores import CutResult, cut_figures, cut_scores
from gpart_neo4j.operations.cuts.weights import (
    cut_request,
    weigh_relationships,
    weighted_request,
    with_optional_groups,
)
from gpart_neo4j.stores.results import StoredResult

_TYPE_KEYS = ("relationship_types", "exclude_relationship_types")
_WEIGHT_KEYS = ("relationship_weight_property", "relationship_type_weights")
# Each group of keys is inherited whole, unless the caller gives one of its keys or one of the
# conflicting keys that it maps to.
_GROUPS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("node_labels", "node_query"): (),
    ("relationship_query",): (*_TYPE_KEYS, *_WEIGHT_KEYS),
    _TYPE_KEYS: ("relationship_query",),
    _WEIGHT_KEYS: ("relationship_query",),
    ("balance", "node_weight_property"): (),
    ("replicate_labels", "replicate_hubs"): (),
    ("workload",): (),
    ("balance_by",): (),
}


class EvaluateConfig(CutKeys):
    """Measure the cut and the balance of a partition that is stored in a node property.

    If gpart wrote the property, the selection, weights and workload default to that run's.
    """

    partition_property: Annotated[Name, Role.READS]
    """Reads each node's part from this property. Its values may have any type."""


class EvaluateResult(CutResult):
    part_ids: list[Any]
    """The property value that names each part, in the same order as the part sizes."""
    unassigned_node_count: int
    """The number of nodes that lack the property. They and their relationships are not scored."""

    def _part_names(self) -> Sequence[Any]:
        return self.part_ids


def evaluate(context: Context, config: EvaluateConfig) -> EvaluateResult:
    given, stored = cut_request(config), context.store.results(config.partition_property)
    is_given_groups = config.balance_by is not None
    config = _as_recorded(context, config, stored)
    mixture = [*_mixture(context, config)] if len(stored) > 1 else []

    def compute(graph: SelectedGraph, existing: Existing) -> Outcome:
        name = config.partition_property
        values, part = columns.categories(graph.properties[name], name)
        assigned = part >= 0
        scored = weigh_relationships(config, graph)
        if not assigned.all():
            scored = scored.subgraph(assigned)
        scores = cut_scores(config, scored, part[assigned], len(values))
        part_ids = [
            value if isinstance(value, str | int | float) else str(value) for value in values
        ]
        unassigned = graph.num_nodes - scored.num_nodes
        no_groups = [] if "groups" in scores else ungrouped(config, None, scored.num_nodes)
        return Outcome(
            scores | {"part_ids": part_ids, "unassigned_node_count": unassigned},
            figures=lambda rows: cut_figures(scored, part[assigned], part_ids),
            left_out=[*mixture, *no_groups],
        )

    request = cut_request(config, config.partition_property, with_types=context.reports)
    request = request if is_given_groups else with_optional_groups(config, request)
    request = context.with_memory_budget(request.inheriting(given.names), footprints.scoring)
    return execute(context, config, EvaluateResult, compute, request)


def _mixture(context: Context, config: EvaluateConfig) -> Iterator[LeftOut]:
    """Say so if the values of the selected nodes come from several of gpart's results."""
    name = config.partition_property
    owners = context.store.owners(name, subgraph_request(config).nodes)
    if len({record.origin for record, _ in owners}) > 1:
        shares = ", ".join(f"{n:,} nodes from {r.operation}{r.scope()}" for r, n in owners)
        reason = (
            f"they were computed apart, but are scored here as one partition: {shares}. "
            "To score one alone, select its nodes"
        )
        yield LeftOut(name=f"the {len(owners):,} results in {name!r}", reason=reason)


def _as_recorded(
    context: Context, config: EvaluateConfig, stored: Sequence[StoredResult]
) -> EvaluateConfig:
    """If gpart wrote the partition, take each key group that the caller omits from that run."""
    given = {key for key in config.model_fields_set if getattr(config, key) is not None}
    if not context.permissions.cypher:
        given.add("workload")  # It adds only scores, so the others can be had without it.
    selection, name = subgraph_request(config).nodes, config.partition_property
    found = [r for r in stored if r.column == COLUMN and r.state == "finished"]
    if len(found) > 1:
        found = [record for record in found if record.nodes == selection]
    if len(found) != 1:
        return config
    made_by = PartitionConfig.parse(found[0].configuration)
    inherited = {
        key: getattr(made_by, key)
        for group, clashes in _GROUPS.items()
        if given.isdisjoint([*group, *clashes])
        for key in made_by.changed(*group)
    }
    if not inherited or any(r.state == "stale" for r in context.store.results(name, check=True)):
        return config
    return config.model_copy(update=inherited)


def estimate_evaluate(context: Context, config: EvaluateConfig) -> Estimate:
    config = _as_recorded(context, config, context.store.results(config.partition_property))
    return context.estimate(weighted_request(config), footprints.scoring)


EVALUATE = Operation(
    "evaluate", EvaluateConfig, evaluate, estimator=estimate_evaluate, reports=True
)
