"""Which nodes a relation may join, and which relations a node may lack."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Graph, Integers, Mask
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph
from gpart_neo4j.learning.tasks.links.spec import LinkSpec

_MAX_TYPES, _MAX_NEW_TYPES = 16, 3
"""How many types are tried for one source, and how many of them it may have none of."""
_BLOCK = 4096


def having_any(nodes: Graph, labels: Sequence[str]) -> Mask:
    """Which nodes have one of the labels. All do, if there are none."""
    return np.asarray(np.any([*map(nodes.having, labels)] or [nodes.having()], axis=0))


class Schema:
    """The pairs of label sets that each relation joins in a graph. More labels also fit."""

    def __init__(self, nodes: Graph, graph: Multigraph, spec: LinkSpec) -> None:
        self._graph = graph
        self.kind: Integers = np.zeros(nodes.num_nodes, np.int64)
        """A number for each node's set of labels."""
        first = np.zeros(1, np.int64)
        for name in sorted(nodes.labels):
            split = 2 * self.kind + nodes.labels[name]
            _, first, self.kind = np.unique(split, return_index=True, return_inverse=True)
        self.num_kinds = len(first)
        has = np.array([own[first] for own in nodes.labels.values()], np.float32)
        has = has.reshape(-1, self.num_kinds).T
        sizes = has.sum(1)
        includes = (has @ has.T == sizes) & ((sizes > 0) | (sizes == 0)[:, None])
        self.sources = having_any(nodes, spec.source_labels)
        self.targets = having_any(nodes, spec.target_labels)
        named = np.outer(self.sources[first], self.targets[first])
        self._joins = np.concatenate([*self._joined(sparse.csr_array(includes), named)])

    def joins(self, source: Integers, relation: Integers, target: Integers) -> Mask:
        """Whether the relation joins nodes with such labels."""
        code = self._code(relation, self.kind[source], self.kind[target])
        return segments.is_in(self._joins, code)

    def ends(self, relations: Integers | int) -> Mask:
        """The nodes that can be a target of any of the relations."""
        own = self._joins[np.isin(self._joins // self.num_kinds**2, relations)]
        return np.isin(self.kind, own % self.num_kinds)

    def queries(self, sources: Integers, relations: Integers) -> tuple[Integers, Integers, Floats]:
        """Each source with those of `relations` that nodes like it have, and how common each is.

        Nodes are alike if they share a relation or, for a node that has none, their labels.
        """
        graph, size = self._graph, self._graph.num_nodes
        entries = (np.ones(graph.groups.size), (graph.groups.source, graph.groups.relation))
        has = sparse.csr_array(entries, (size, graph.num_relations))
        kinds = sparse.csr_array((np.ones(size), (np.arange(size), self.kind)))
        traits, wanted = sparse.hstack([has, kinds], "csr"), has[:, relations]
        rate = (traits.T @ wanted).toarray() / traits.sum(0).clip(1)[:, None]
        traits = sparse.hstack([has, kinds * (graph.degree == 0)[:, None]], "csr")
        starts = segments.distinct(self._joins // self.num_kinds)
        found = []
        for block in np.array_split(sources, len(sources) // _BLOCK + 1):
            share = traits[block] @ rate / traits[block].sum(1)[:, None]
            fits = segments.is_in(starts, relations * self.num_kinds + self.kind[block, None])
            fits &= (share > 0) | (self.num_kinds > 1)
            score = np.where(fits, share, -np.inf)
            is_new = wanted[block].toarray() == 0
            is_tried = np.c_[~is_new, np.zeros(len(block), np.bool_)]
            likeliest = segments.best_columns(np.where(is_new, score, -np.inf), _MAX_NEW_TYPES)
            np.put_along_axis(is_tried, likeliest, True, 1)
            best = segments.best_columns(np.where(is_tried[:, :-1], score, -np.inf), _MAX_TYPES)
            best.sort()
            row, column = np.nonzero(best >= 0)[0], best[best >= 0]
            found.append((block[row], relations[column], share[row, column]))
        source, relation, shares = map(np.concatenate, zip(*found, strict=True))
        return source, relation, shares

    def _joined(self, includes: sparse.csr_array, named: Mask) -> Iterator[Integers]:
        (source, relation, target), size = self._graph.triples, self.num_kinds
        seen = segments.distinct(self._code(relation, self.kind[source], self.kind[target]))
        for own, inverse in enumerate(self._graph.inverse):
            pairs = np.divmod(seen[seen // size**2 == own] % size**2, size)
            joined = sparse.csr_array((np.ones(len(pairs[0])), pairs), (size, size))
            allowed = named | named.T if own == inverse else named.T if own % 2 else named
            fitting = (includes @ joined @ includes.T).toarray() > 0
            yield own * size**2 + np.flatnonzero(fitting & allowed)

    def _code(self, relation: Integers, source_kind: Integers, target_kind: Integers) -> Integers:
        return (relation * self.num_kinds + source_kind) * self.num_kinds + target_kind
