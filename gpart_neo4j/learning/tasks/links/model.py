"""A trained link predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from gpart_neo4j.graph import Graph, Mask
from gpart_neo4j.learning.tasks.links.links import MAX_STEPS, Links
from gpart_neo4j.learning.tasks.links.spec import LinkSpec


@dataclass(frozen=True)
class LinkModel:
    spec: LinkSpec
    target_types: Sequence[str]
    """The types that it predicts."""

    @property
    def properties(self) -> list[str]:
        """The node properties that it reads."""
        return []

    def predict(
        self, graph: Graph, top_k: int, device: torch.device, sources: Mask | None = None
    ) -> Links:
        """The `top_k` likeliest missing links of each node, or of each of `sources`."""
        names, size = graph.type_names or ("",), graph.num_nodes
        codes = np.zeros_like(graph.source) if graph.type_code is None else graph.type_code
        ones = np.ones(graph.num_relationships)
        adj = sparse.csr_array((ones, (graph.source, graph.target)), (size, size))
        adj = adj + adj.T
        rows = []
        for code in map(names.index, self.target_types):
            starts, ends = (np.unique(own[codes == code]) for own in (graph.source, graph.target))
            for start in starts if sources is None else starts[sources[starts]]:
                near = adj[[start]].toarray()[0]
                count = near @ adj + 1
                free = ends[(near[ends] == 0) & (ends != start)]
                best = free[np.argsort(-count[free])[:top_k]]
                rows += [(start, -count[end] / (count[end] + 9), end, code) for end in best]
        table = np.array(sorted(rows)).reshape(-1, 4)
        table = table[np.arange(len(table)) - np.searchsorted(table[:, 0], table[:, 0]) < top_k]
        source, _, target, kind = table.T.astype(np.int32)
        none = np.full((len(table), MAX_STEPS), -1, np.int32)
        return Links(source, target, kind, -table[:, 1], names, none, none, none > 0)
