"""Applying a node model to the nodes that have given keys, from their neighbourhoods alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Mask, columns
from gpart_neo4j.graph.keys import Key
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import SubgraphKeys, as_values
from gpart_neo4j.operations.core.execute import Outcome
from gpart_neo4j.operations.core.operation import OutputColumn
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.stores.request import Neighbourhoods, Request

if TYPE_CHECKING:
    from gpart_neo4j.learning.data import TrainingData
    from gpart_neo4j.learning.node_model import NodeModel

CAVEAT_COLUMNS = (OutputColumn("isApproximate", bool), OutputColumn("missingInputs", list[str]))


def _as_keys(given: Any) -> list[Key] | None:
    keys = as_values(given)
    for key in keys or ():
        is_number = type(key) in (int, float) and abs(key) < 2**63
        if not (
            is_number or (isinstance(key, str) and not any("\ud800" <= c <= "\udfff" for c in key))
        ):
            raise UsageError(
                f"a key is a text or a number, but `keys` has {columns.describe(key)}."
            )
    return keys


class ByKeyKeys(SubgraphKeys):
    """The key that selects nodes by their own keys."""

    keys: Annotated[
        Annotated[Sequence[Any], Field(min_length=1)] | None, BeforeValidator(_as_keys), Role.VALUES
    ] = None
    """Answers only the nodes that have these keys, and reads only their neighbourhoods. Around
    hubs it reads a sample, and the result says so."""

    @model_validator(mode="after")
    def _one_way_to_name_nodes(self) -> Self:
        self.forbid_together("keys", "node_query")
        return self


def narrowed(request: Request, config: ByKeyKeys, model: "NodeModel") -> Request:
    """Change a request for the whole selection into one for the `keys`, if there are any."""
    if not config.keys:
        return request
    hidden = partial(model.hidden_relationships, named=config.relationship_types or ())
    # A query cannot be asked for the relationships of one node.
    around = None if config.relationship_query else Neighbourhoods(model.hops, hidden)
    nodes = replace(request.nodes, keys=tuple(config.keys))
    return replace(request, nodes=nodes, neighbourhoods=around)


def with_caveats(
    outcome: Outcome, model: "NodeModel", data: "TrainingData", skips_query: bool
) -> Outcome:
    """Say which answers by key are approximate, and which nodes lack an input that matters."""
    graph = data.graph
    if graph.key_order is None:
        return outcome
    count, lacking = len(graph.key_order), model.lacking_properties(data)
    is_sampled = graph.excerpt.is_approximate if graph.excerpt else np.zeros(count, np.bool_)
    names = ([*compress(lacking, (own[row] for own in lacking.values()))] for row in range(count))
    caveats = {
        "isApproximate": is_sampled | skips_query,
        "missingInputs": np.fromiter(names, object, count),
    }

    def notes() -> Iterator[LeftOut]:
        yield from (each for each in outcome.left_out if each["name"] not in lacking)
        for name, lacks in lacking.items():
            reason = f"the model relies on it, but {_share(lacks)} were answered without it"
            yield LeftOut(name=name, reason=reason)
        if is_sampled.any():
            reason = (
                f"the neighbourhoods of {_share(is_sampled)} were too large and were sampled, "
                "so those answers are approximate"
            )
            yield LeftOut(name="some neighbours", reason=reason)
        if skips_query:
            reason = (
                "only a worker with --allow-cypher runs it. Neighbours that it would leave out "
                "were read too, so the answers are approximate"
            )
            yield LeftOut(name="the node query of training", reason=reason)

    outputs = replace(
        outcome.outputs, node_properties={**outcome.outputs.node_properties, **caveats}
    )
    return replace(outcome, outputs=outputs, left_out=[*notes()])


def as_rows(table: Mapping[str, Column]) -> list[dict[str, Any]]:
    """A map for each row of the columns."""
    rows = zip(*map(columns.as_list, table.values()), strict=True)
    return [dict(zip(table, row, strict=True)) for row in rows]


def _share(nodes: Mask) -> str:
    return f"{nodes.sum():,} of the {len(nodes):,} keys"
