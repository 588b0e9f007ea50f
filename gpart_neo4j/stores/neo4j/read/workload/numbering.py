"""Translating the server's ids and type names into the numbers of a graph that was read."""

from collections.abc import Sequence

import numpy as np

from gpart_neo4j.graph import Graph, Indices, Integers
from gpart_neo4j.graph.expansions import Expansions
from gpart_neo4j.stores.neo4j.read.relationships import Numbering


class NumberedGraph:
    """A graph, with the ids that its nodes have on the server."""

    def __init__(self, graph: Graph, ids: Integers) -> None:
        self.graph, self.ids, self.expansions = graph, ids, Expansions(graph)
        self.number = Numbering(ids).number
        self.type_codes = {name: code for code, name in enumerate(graph.type_names)}

    def expand(self, nodes: Indices, types: Sequence[str], direction: str) -> Integers:
        """Rows of a position in `nodes`, a type code and 1 for incoming: the expansions that a hop
        follows, if they are not empty. With no `types`, or a graph without any, it follows all."""
        directions = {"out": [0], "in": [1], "both": [0, 1]}[direction]
        if not (types and self.type_codes):
            rows, numbers = self.expansions.of_nodes(nodes)
            _, type_code, is_incoming = self.expansions.unpack(numbers)
            return np.column_stack([rows, type_code, is_incoming])[np.isin(is_incoming, directions)]
        codes = [self.type_codes[name] for name in types if name in self.type_codes]
        grid = np.meshgrid(np.arange(len(nodes)), np.array(codes, np.int64), directions)
        found = np.column_stack([axis.ravel() for axis in grid])
        numbers = self.expansions.number(nodes[found[:, 0]], found[:, 1], found[:, 2])
        return found[self.expansions.sizes(numbers) > 0]
