"""The table that trees learn from: a row for each node, with the means along its typed paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.features.blocks import dense
from gpart_neo4j.graph import Floats, Integers, Mask, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.task import Task
from gpart_neo4j.learning.trees.paths import choose_paths, steps_of
from gpart_neo4j.learning.trees.walks import ANY_STEP, Step, Walks
from gpart_neo4j.runtime import progress

_MAX_PLAIN_COLUMNS = 128
_COMPONENTS = 24
_MAX_PATH_COLUMNS = 192
_SAMPLE_NODES = 10_000
_ZERO = 1e-9


@dataclass(frozen=True)
class PathColumns:
    """What the table takes from the far end of one path. No steps means the node itself."""

    steps: Sequence[Step]
    columns: Integers
    """The columns of `PathTable.node_values` whose means it takes."""
    labels: bool
    """Whether it takes the mean of the known labels, and the share of the walks that meet one."""


@dataclass(frozen=True)
class PathTable:
    """Turns a graph into rows for trees. A mean over no nodes is NaN."""

    degrees: Sequence[Step]
    plain: Integers
    """The columns of the feature matrix that are used as they are."""
    basis: Matrix
    """(features, components), which stand in for the columns beyond `plain`."""
    paths: Sequence[PathColumns]

    @classmethod
    def fit(cls, inputs: InputBuilder, plain: Mask) -> "PathTable":
        """Collective. Choose the paths, and the means along them that go most with the labels."""
        data, walks = inputs.data, _walks(inputs.data)
        paths, x = choose_paths(data, walks), data.x
        near = np.sum([path.walkers for path in paths], axis=0)
        filled = data.comm.sum(np.asarray(x.astype(np.bool_).T @ near, float)).round(6) * plain
        ranked = np.argsort(-filled, kind="stable")[: np.count_nonzero(filled)]
        basis = inputs.components(_COMPONENTS * (len(ranked) > _MAX_PLAIN_COLUMNS))
        degrees = list(dict.fromkeys([ANY_STEP, *steps_of(data)]))
        table = cls(degrees, np.sort(ranked[:_MAX_PLAIN_COLUMNS]), basis, [])

        values, sampled = table.node_values(data, walks), data.known.sample(_SAMPLE_NODES)
        rows, y = data.mask_of(data.known.nodes[sampled]), data.known.y[sampled]
        own, *far = (
            PathColumns(
                path.steps,
                np.flatnonzero(_varies(data, values[path.walkers > 0])),
                labels=bool(path.steps and path.labelled_share),
            )
            for path in paths
        )
        merits = []
        for path in far:
            progress.pulse()
            means = _means(walks.along(path.steps, rows), values, path.columns)
            merits.append(_correlation(data, means, y) / len(path.steps) ** 0.5)
        least = np.sort(np.concatenate([[0], *merits]))[-_MAX_PATH_COLUMNS - 1 :][0]
        kept = data.comm.broadcast(lambda: [merit > least for merit in merits])
        far = [replace(p, columns=p.columns[keep]) for p, keep in zip(far, kept, strict=True)]
        # The degree stays even where it is constant, so that the table is never empty.
        own = replace(own, columns=np.union1d(own.columns, [0]))
        return replace(table, paths=[own, *(p for p in far if p.labels or len(p.columns))])

    @property
    def uses_labels(self) -> bool:
        return any(path.labels for path in self.paths)

    def far_properties(self, task: Task) -> Mask:
        """Which of the table's columns are means of other nodes' features."""
        return np.asarray(self._kinds(task) == "far property")

    def without_labels(self, rows: Matrix, task: Task) -> Matrix:
        """The rows as they would be if no label were known."""
        kinds = self._kinds(task)
        return np.where(kinds == "label", np.nan, rows * (kinds != "labelled share"))

    def _kinds(self, task: Task) -> NDArray[np.str_]:
        kinds = []
        for path in self.paths:
            is_far = (path.columns >= len(self.degrees)) & bool(path.steps)
            kinds += np.where(is_far, "far property", "other").tolist()
            kinds += [*["label"] * task.num_free_outputs, "labelled share"] * path.labels
        return np.array(kinds)

    def node_values(self, data: TrainingData, walks: Walks) -> Matrix:
        """(nodes, width): log degrees, plain features, principal components, and 1."""
        degrees = np.log1p(np.column_stack([*map(walks.degree, self.degrees)]))
        return np.hstack(
            [
                degrees,
                dense(data.x[:, self.plain]),
                data.x @ self.basis,
                np.ones((data.num_nodes, 1), np.float32),
            ],
            dtype=np.float32,
        )

    def __call__(self, data: TrainingData, rows: Mask) -> Matrix:
        """Collective. The rows of the nodes in `rows`. None holds its node's own label."""
        walks, blocks = _walks(data), []
        values = self.node_values(data, walks)
        for path in self.paths:
            progress.pulse()
            expected = walks.along(path.steps, rows)
            blocks.append(_means(expected, values, path.columns))
            if path.labels:
                key = (*path.steps, np.packbits(rows).tobytes())
                blocks.append(data.cached(key, partial(_label_means, expected, data, rows)))
        return np.hstack(blocks)


def _walks(data: TrainingData) -> Walks:
    return data.cached("walks", lambda: Walks(data.graph))


def _means(expected: Callable[[Matrix], Floats], values: Matrix, columns: Integers) -> Matrix:
    means = _per_walk(expected(values.take(np.r_[columns, -1], axis=1)))[:, :-1]
    # A sum that should cancel to 0 may not, and trees do split exactly there.
    return np.where(np.abs(means) < _ZERO, 0, means)


def _label_means(expected: Callable[[Matrix], Floats], data: TrainingData, rows: Mask) -> Matrix:
    known, free = data.known, data.task.num_free_outputs
    labels = known.table(data.num_nodes)[:, -free - 1 :]
    views = known.views(data.schema.propagation.folds, data.num_nodes)
    # A view that none of these rows sees is skipped, on all ranks or on none.
    used = (view for view in views if data.graph.any(view.weight[rows] > 0))
    seen = (weight[rows, None] * expected(labels * visible[:, None]) for visible, weight in used)
    return _per_walk(sum(seen, np.zeros((rows.sum(), free + 1))))


def _per_walk(totals: Floats) -> Matrix:
    """Each column divided by the last, which is the share of the walks that count, and stays."""
    means = np.empty(totals.shape, np.float32)
    with np.errstate(invalid="ignore"):
        np.divide(totals, totals[:, -1:], out=means)
    means[:, -1] = totals[:, -1]
    return means


def _varies(data: TrainingData, values: Matrix) -> Mask:
    """Collective. Which columns have more than one value."""
    ends = np.vstack(
        data.comm.all_gather([values.min(0, initial=np.inf), -values.max(0, initial=-np.inf)])
    )
    return np.asarray(ends[::2].min(0) < -ends[1::2].min(0))


def _correlation(data: TrainingData, x: Matrix, y: Matrix) -> Floats:
    """Collective. For each column of `x`, its largest squared correlation with one of `y`."""
    x, y = (np.concatenate(data.comm.all_gather(own), dtype=float) for own in (x, y))
    x = np.nan_to_num(x - np.nansum(x, axis=0) / np.isfinite(x).sum(axis=0).clip(min=1))
    y -= y.mean(axis=0)
    scale = np.outer(np.square(x).sum(axis=0), np.square(y).sum(axis=0))
    return np.asarray((np.square(x.T @ y) / scale.clip(min=1e-9)).max(axis=1))
