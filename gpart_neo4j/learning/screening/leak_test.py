"""The statistical test for a leak: an input that was filled in along with the class.

A leak raises the test score and helps no real answer. It is blank, that is absent or constant, on
nearly all the unlabelled target nodes, and it predicts the class among the labelled ones.
An input that is merely distributed differently, or that is sparse everywhere, is no leak.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import LABEL_COLUMN, Column, Graph, Integers, Mask, SelectedGraph, columns
from gpart_neo4j.learning.splits import labelled

_MAX_NODES = 20_000
_MAX_EXAMPLES = 5_000
_MAX_CLASSES = 50
_MIN_UNLABELLED = 3
ENOUGH_UNLABELLED = 20
_MAX_FILLED = 0.1
_MAX_PLACEHOLDERS = 5
NEARLY_NONE = 0.05
"""One group of nodes nearly lacks a value if it has it at most this often, relative to another."""
SIGNIFICANCE = 0.01
# Shares of the classes' variance that an input explains.
_NOTICEABLE, _DECISIVE = 0.02, 0.9


@dataclass(frozen=True)
class LeakTest:
    """Compares the labelled with the unlabelled target nodes of one node label.

    A method's `column` has a value for each local node, and its `values` one for each of `rows`.
    """

    graph: LocalGraph
    label: str | None
    nodes: Integers
    """A sample of both groups, ascending, numbered in the whole graph."""
    is_labelled: Mask
    target: Column
    """The targets of the labelled ones, which are training and validation nodes only."""
    is_context: Mask
    """The local context nodes: all but the target nodes of the labelled ones' kind."""
    classes_of: Callable[[Column], Column] = np.asarray
    """Groups the `target`, if it is a quantity."""

    @classmethod
    def per_label(
        cls,
        graph: LocalGraph,
        all_nodes: SelectedGraph,
        target: Column,
        seen: Integers,
        classes_of: Callable[[Column], Column] = np.asarray,
    ) -> "list[LeakTest]":
        """A test for each target label. `target` and `seen` refer to `all_nodes`."""
        is_seen = np.isin(np.arange(all_nodes.num_nodes), seen)
        alike = graph.gather(_same_kind(graph, graph.local_rows(is_seen)))
        unlabelled = all_nodes.target_mask & ~labelled(target) & alike
        is_context = graph.local_rows(~(all_nodes.target_mask & alike))
        order, tests = np.argsort(node_hashes(all_nodes), kind="stable"), []
        for label in graph.target_labels or [None]:
            members = all_nodes.having(label)
            groups = [
                order[(group & members)[order]][:_MAX_NODES] for group in (is_seen, unlabelled)
            ]
            if len(groups[0]):
                nodes = np.sort(np.concatenate(groups))
                classes = target[nodes[is_seen[nodes]]]
                tests.append(
                    cls(graph, label, nodes, is_seen[nodes], classes, is_context, classes_of)
                )
        return tests

    @property
    def can_compare(self) -> bool:
        """Whether there are enough unlabelled nodes for the test."""
        return bool(np.count_nonzero(~self.is_labelled) >= _MIN_UNLABELLED)

    def among(self, keep: Mask) -> "LeakTest":
        """The same test on fewer nodes. `keep` has a value for each of `nodes`."""
        nodes, is_labelled = self.nodes[keep], self.is_labelled[keep]
        target = self.target[keep[self.is_labelled]]
        return replace(self, nodes=nodes, is_labelled=is_labelled, target=target)

    def is_leak(self, column: Column) -> bool:
        """Whether a property or a node label leaks."""
        return self.leaks(column[self.rows])

    def leaks(self, values: Column) -> bool:
        """Whether the values were filled in with the class, and predict it."""
        return self.is_filled_in_later(values) and predicts_class(*self._examples(values))

    def is_filled_in_later(self, values: Column) -> bool:
        """Whether labelled nodes have the values, and significantly few unlabelled ones do."""
        if not self.can_compare:
            return False
        present, digest = self.gather(columns.present(values)), self.gather(digests(values))
        is_text = self.gather(np.array([isinstance(value, str) for value in values], np.bool_))
        ways = self._ways_to_be_filled(present, digest, is_text)
        p_values = [self._p_value(filled) for filled in ways]
        p_value = min((p for p in p_values if p is not None), default=None)
        if p_value is None:
            return False
        unlabelled = int(np.count_nonzero(~self.is_labelled))
        if unlabelled >= ENOUGH_UNLABELLED:
            # The mark of a rare class can be missing by chance, so it must be decisive.
            return (
                p_value < SIGNIFICANCE or _explained_variance(*self._examples(values)) >= _DECISIVE
            )
        # A few new nodes that are still bare must not cost the model an honest input.
        needed = _DECISIVE * (1 - unlabelled / ENOUGH_UNLABELLED)
        return p_value < SIGNIFICANCE and _explained_variance(*self._examples(values)) >= needed

    def _ways_to_be_filled(self, present: Mask, digest: Integers, is_text: Mask) -> Iterator[Mask]:
        """Masks of the nodes that have a real value, one for each possible form of blank.

        A blank may be no value, the unlabelled nodes' commonest value, or either. It may also be
        any of a few texts that the labelled nodes nearly lack, such as 'pending' and 'new'. A few
        such numbers would be an honest shift in distribution.
        """
        yield present
        distinct, counts = np.unique(digest[present & ~self.is_labelled], return_counts=True)
        if counts.max(initial=0) > 1:
            differs = digest != distinct[counts.argmax()]
            yield from (differs, differs & present)
        commonest = np.argsort(-counts, kind="stable")[:_MAX_PLACEHOLDERS]
        placeholders = [
            has
            for has in (
                is_text & (digest == one) for one in distinct[commonest[counts[commonest] > 1]]
            )
            if has[self.is_labelled].mean() <= NEARLY_NONE * has[~self.is_labelled].mean()
        ]
        if len(placeholders) > 1:
            yield present & ~np.logical_or.reduce(placeholders)

    def _p_value(self, filled: Mask) -> float | None:
        """The p-value of Fisher's exact test that unlabelled nodes are filled less often.

        `None` if too many of them are filled for a leak.
        """
        known, unknown = filled[self.is_labelled], filled[~self.is_labelled]
        if not known.any():
            return None
        if unknown.mean() > max(self.max_filled_share(known), NEARLY_NONE * known.mean()):
            return None
        from scipy.stats import hypergeom

        return float(hypergeom.cdf(unknown.sum(), len(filled), filled.sum(), len(unknown)))

    def max_filled_share(self, known: Mask) -> float:
        """The largest share of filled unlabelled nodes that still suggests a leak.

        `known` says which labelled nodes are filled. Where some class is mostly blank, the
        unlabelled nodes may just be mostly of that class.
        """
        blankest = (known @ self.y / self.y.sum(axis=0)).min(initial=1)
        return float(min(_MAX_FILLED, blankest / 5))

    def _examples(self, values: Column) -> tuple[Features, Column]:
        """Labelled nodes' `values` as a network would get them, and their classes."""
        step = len(self.target) // _MAX_EXAMPLES + 1
        column = self.gather(values)[self.is_labelled][::step]
        nodes = Graph.edgeless(len(column), properties={"": column})
        return FeatureEncoding.fit(nodes, [""], [], nodes.having(), None)(nodes), self.y[::step]

    def gather(self, values: Column) -> Column:
        """Collective. Join all ranks' values at `rows` into a value for each of `nodes`."""
        return self.graph.gather(values, self.nodes)

    @cached_property
    def rows(self) -> Integers:
        """The local numbers of those of `nodes` that this rank owns."""
        return self.graph.local_index(self.nodes)

    @cached_property
    def y(self) -> Column:
        """The classes as indicators, with the shape (labelled nodes, commonest classes)."""
        held = [
            [*map(columns.identity, columns.items(value))] for value in self.classes_of(self.target)
        ]
        common = Counter(item for items in held for item in items).most_common(_MAX_CLASSES)
        return np.array([[item in items for item, _ in common] for items in held], np.float32)


def predicts_class(x: Features, classes: Column) -> bool:
    """Whether features `x` (nodes, columns) predict the indicators `classes` (nodes, classes).

    One column's correlation may show it, or many weak ones together, or a decision tree.
    """
    from scipy.stats import norm
    from sklearn.preprocessing import StandardScaler

    y = classes - classes.mean(axis=0, dtype=float)
    spread = StandardScaler(with_mean=False).fit(x).var_ if x.shape[1] else []
    variance = np.outer(spread, y.var(axis=0))
    varies = variance > 1e-9
    if not varies.any():
        return False
    z = (x.T @ y)[varies] / np.sqrt(len(y) * variance[varies])
    return bool(
        np.abs(z).max() > norm.isf(SIGNIFICANCE / 2 / z.size)
        or np.square(z).mean() > 1 + 4 * (2 / z.size) ** 0.5
        or _explained_variance(x, classes) > _NOTICEABLE
    )


def _explained_variance(x: Features, y: Column) -> float:
    """The share of the classes' variance that a cross-validated tree explains."""
    if len(y) < 3 or not x.shape[1] or not y.var(axis=0).any():
        return 0
    from sklearn.model_selection import cross_val_predict
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
    # Stratified, so that each fold has some nodes of a rare class.
    fold = np.argsort(np.lexsort(y.T)) % 3
    folds = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(3)]
    guess = cross_val_predict(tree, x, y, cv=folds).reshape(y.shape)
    return float(1 - np.square(guess - y).mean() / y.var(axis=0).mean())


def _same_kind(graph: LocalGraph, is_seen: Mask) -> Mask:
    """Which nodes are of the labelled ones' kind, such as papers and not authors.

    A node of another kind lacks their properties and relationships for an honest reason. Where
    node labels do not tell the kinds apart, the relationship types at a node do.
    """
    if not graph.all(graph.having(*graph.labels)):
        return graph.having()
    around = graph.neighbourhood()
    code = np.zeros_like(around.source) if around.type_code is None else around.type_code
    # A role is one end of one type.
    node, role = np.r_[around.source, around.target], np.r_[2 * code, 2 * code + 1]
    node, role = node[node < graph.num_nodes], role[node < graph.num_nodes]
    usual = graph.unique(role[is_seen[node]])
    alike = np.ones(graph.num_nodes, np.bool_)
    alike[node] = False
    is_usual = np.isin(role, usual)
    alike[node[is_usual]] = True
    # No labelled node is at this end of a type that they have.
    alike[node[~is_usual & np.isin(role ^ 1, usual)]] = False
    if LABEL_COLUMN in graph.properties:
        kind = digests(graph.properties[LABEL_COLUMN])
        alike &= np.isin(kind, graph.unique(kind[is_seen]))
    return alike


def digests(column: Column) -> Integers:
    """An integer for each row, which is equal for equal values and for all missing ones."""
    if column.dtype == object:
        # `columns.digests` would spell out each number of an embedding.
        short = (zlib.crc32(v.tobytes()) if isinstance(v, np.ndarray) else v for v in column)
        column = np.fromiter(short, object, len(column))
    digests, given = np.full(len(column), np.iinfo(np.int64).min), columns.present(column)
    digests[given] = columns.digests(column[given])
    return digests
