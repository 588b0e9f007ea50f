"""Computing on several ranks with every node, where each has read and will write only its own."""

from dataclasses import replace

from gpart_neo4j.distributed.graph_share import GraphShare
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.operations.core.execute import Compute, Existing, Outcome
from gpart_neo4j.stores.results import ExistingValues


def on_all_nodes(compute: Compute) -> Compute:
    """Give `compute` a `GraphShare`, and keep this rank's rows of its outputs."""

    def shared_compute(graph: LocalGraph, existing: Existing) -> Outcome:
        if graph.share is None:
            return compute(graph, existing)
        whole = {name: ExistingValues(*map(graph.gather, own)) for name, own in existing.items()}
        outcome = compute(GraphShare.gathered(graph, graph.share), whole)
        own = {name: graph.local_rows(v) for name, v in outcome.outputs.node_properties.items()}
        return replace(outcome, outputs=replace(outcome.outputs, node_properties=own))

    return shared_compute
