"""Computing on a graph in the order of its keys, whatever order its store has it in.

Training draws random numbers by position, and a database numbers its nodes as it likes. So without
this a file, its import and a second import would each give another model.
"""

from dataclasses import replace

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Integers, columns
from gpart_neo4j.graph.arrays import take_rows
from gpart_neo4j.operations.core.execute import Compute, Existing, Outcome


def in_key_order(compute: Compute, threads: int) -> Compute:
    """Sort the graph for a `compute` that reads no existing values, and sort its outputs back."""
    if threads > 1:  # Then no answer repeats exactly anyway, and the store's order is often faster.
        return compute

    def sorted_compute(graph: LocalGraph, existing: Existing) -> Outcome:
        if graph.key_digest is None or graph.ownership.owner is not None:
            return compute(graph, existing)
        # Nodes of different labels may have the same key.
        order = np.lexsort((*graph.labels.values(), graph.key_digest))
        outcome = compute(_sorted(graph, order), existing)
        targets = np.cumsum(graph.target_mask)[order[graph.target_mask[order]]] - 1
        answer = take_rows(outcome.outputs.node_properties, np.argsort(targets))
        return replace(
            outcome,
            outputs=replace(outcome.outputs, node_properties=answer),
            figures=lambda rows: outcome.figures(take_rows(rows, targets)),
        )

    return sorted_compute


def _sorted(graph: LocalGraph, order: Integers) -> LocalGraph:
    """The nodes in `order`, and the relationships by their ends, types and values."""
    position = np.argsort(order).astype(np.int32)
    graph = replace(graph, source=position[graph.source], target=position[graph.target])
    values = [
        own for own in (graph.weight, *graph.relationship_properties.values()) if own is not None
    ]
    types = () if graph.type_code is None else (graph.type_code,)
    pairs = graph.source.astype(np.int64) * graph.num_nodes + graph.target
    edge_order = np.lexsort((*map(_sort_key, values), *types, pairs))
    return replace(graph, **graph.node_fields(order), **graph.relationships(edge_order))


def _sort_key(column: Column) -> Integers:
    """The same for equal values from any store, which may mark a gap with NaN or with None."""
    digests, given = np.zeros(len(column), np.int64), columns.present(column)
    digests[given] = columns.digests(column[given])
    return digests
