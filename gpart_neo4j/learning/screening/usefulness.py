"""Leaving out the words and tags that add nothing, before any model pays for their columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from gpart_neo4j.features.encoders.words import Tags, Text
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.type_detection import Encoder, plain_columns
from gpart_neo4j.graph import Floats, Mask, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.runtime import progress

_MAX_CHEAP_COLUMNS = 64
"""So few columns cost little, and may matter in ways that a linear probe cannot see."""
_COMMON_SHARE = 0.05
"""For the same reason, a category that has this share of a property's values always stays."""
_SIZES = (128, 512, 2048)
_MIN_VALIDATION_NODES = 100
_HOPS, _STEPS, _RIDGE = 3, 3, 5
_MIN_SIGMAS = 2.7
_TOLERANCE = 0.003
"""The share of the targets' variance that is not worth another thousand columns."""
_ADDS_NOTHING = (
    "it adds nothing: its words or categories do not predict the validation nodes' targets, on "
    "those nodes or within three hops. Name it in `feature_properties` to use it anyway"
)


def without_useless_tokens(
    encoding: FeatureEncoding, data: TrainingData, validation: Validation
) -> tuple[FeatureEncoding, list[tuple[str, str]]]:
    """Collective. Cut each large vocabulary to the commonest tokens that predict as well as all.

    Also returns the properties of which nothing is left, each with the reason.
    """
    if len(validation.nodes) < _MIN_VALIDATION_NODES:
        return encoding, []
    probe, kept = _Probe(data, validation), dict[str, list[Encoder]]()
    for name, encoders in encoding.properties.items():
        start = encoding.columns_of(name).start
        for encoder in encoders:
            progress.pulse()
            width = len(plain_columns([encoder]))
            start += width
            if isinstance(encoder, Tags | Text) and width > _MAX_CHEAP_COLUMNS:
                own = sparse.csr_array(data.x[:, start - width : start])
                keep = probe.useful_columns(own)
                if isinstance(encoder, Tags):
                    counts = data.comm.sum(own.sum(axis=0))
                    keep |= counts >= _COMMON_SHARE * counts.sum()
                if not keep.any():
                    continue
                encoder = encoder if keep.all() else encoder.among(keep)
            kept.setdefault(name, []).append(encoder)
    left_out = [(name, _ADDS_NOTHING) for name in encoding.properties if name not in kept]
    narrowed = replace(encoding, properties=kept)
    is_same = len(narrowed.plain_columns) == len(encoding.plain_columns)
    return encoding if is_same else narrowed, left_out


class _Fit(NamedTuple):
    """How well a regression does on the validation nodes."""

    gains: Floats
    """For each, the fall in its squared error, as a share of the mean before."""
    sigmas: float
    """How far that is from what shuffled targets would give."""
    hops: int


class _Probe:
    """Ridge regressions of the targets on some columns' means at a distance. All are collective."""

    def __init__(self, data: TrainingData, validation: Validation) -> None:
        self._data, self._validation = data, validation
        self._adj = data.adjacency(torch.device("cpu"))
        self._y = data.known.y - data.label_totals() / data.known.total
        # Of its labels a node counts under the first, and without any under the last row.
        labels = data.graph.distinguishing_labels()
        kind = np.argmax([*labels.values(), data.graph.having()], axis=0)
        self._kinds = sparse.csr_array(np.arange(len(labels) + 1)[:, None] == kind)
        held_out = data.task.target_matrix(validation.y)
        self._held_out = held_out - held_out.mean(axis=0)

    def useful_columns(self, x: "sparse.csr_array[np.float32]") -> Mask:
        """The fewest of the commonest columns that do as well as all, which may be none."""
        comm = self._data.comm
        best = self._best(x, range(_HOPS + 1))
        rank = np.argsort(
            np.argsort(-comm.sum(np.bincount(x.indices, None, x.shape[1])), kind="stable")
        )
        if comm.any(best.sigmas < _MIN_SIGMAS or best.gains.mean() < _TOLERANCE):
            return rank < 0
        for size in (size for size in _SIZES if 1.5 * size < x.shape[1]):
            loss = best.gains - self._best(x[:, rank < size], [best.hops]).gains
            if comm.any(
                loss.mean() + loss.std() / len(loss) ** 0.5
                < _TOLERANCE * max(1, (x.shape[1] - size) / 1000)
            ):
                return rank < size
        return rank >= 0

    def _best(self, x: "sparse.csr_array[np.float32]", distances: Sequence[int]) -> _Fit:
        fits = [self._scored(guess, hops) for hops in distances for guess in self._guesses(x, hops)]
        gains = [fit.gains.mean() for fit in fits]
        return fits[self._data.comm.broadcast(lambda: int(np.argmax(gains)))]

    def _guesses(self, x: "sparse.csr_array[np.float32]", hops: int) -> Iterator[Matrix]:
        """The validation nodes' fitted values, after each step of conjugate gradients."""
        data, comm, adj = self._data, self._data.comm, self._adj

        def spread(values: Any) -> Matrix:
            """From the training nodes to the columns' nodes: the transpose of the mean."""
            z = np.zeros((data.num_nodes, values.shape[1]), np.float32)
            z[data.known.nodes] = values
            for _ in range(hops):
                z = adj.sum(torch.from_numpy(z) / adj.degree.clamp(min=1)).numpy()
            return z

        mass: Any = comm.sum(x.power(2).T @ spread(np.ones((len(self._y), 1))))
        residual = comm.sum(x.T @ self._centred(spread(self._y)))
        direction = residual / (mass + _RIDGE)
        size = float(np.vdot(residual, direction))
        guess = np.zeros_like(self._held_out)
        yield guess
        for _ in range(_STEPS if comm.any(size > 1e-9) else 0):
            z = torch.from_numpy(self._centred(x @ direction.astype(np.float32)))
            for _ in range(hops):
                z = adj.mean(z)
            fitted = z.numpy()[data.known.nodes]
            fitted = fitted - comm.sum(fitted.sum(axis=0)) / data.known.total
            change = comm.sum(x.T @ self._centred(spread(fitted))) + _RIDGE / 4**hops * direction
            length = size / max(float(np.vdot(direction, change)), 1e-12)
            yield (guess := guess + length * self._validation.select(z.numpy()))
            residual = residual - length * change
            scaled = residual / (mass + _RIDGE)
            previous, size = size, float(np.vdot(residual, scaled))
            direction = scaled + size / max(previous, 1e-12) * direction

    def _centred(self, values: Matrix) -> Matrix:
        """Less each label's mean, since a number plate would otherwise stand for being a car."""
        comm, kinds = self._data.comm, self._kinds
        means = comm.sum(kinds @ values) / comm.sum(kinds.sum(axis=1)).clip(min=1)[:, None]
        return np.asarray(values - kinds.T @ means.astype(np.float32))

    def _scored(self, guess: Matrix, hops: int) -> _Fit:
        """At the best scale, since a few steps leave the fit too timid or too bold."""
        y, guess = self._held_out.astype(float), guess - guess.mean(axis=0, dtype=float)
        agreement = max(0, float(np.vdot(guess, y)))
        scale = agreement / max(float(np.vdot(guess, guess)), 1e-12)
        gains = (np.square(y) - np.square(y - scale * guess)).sum(axis=1)
        chance = np.sqrt(np.vdot(guess.T @ guess, y.T @ y) / len(y))
        variance = np.square(y).sum() / len(y)
        return _Fit(gains / max(variance, 1e-12), agreement / max(float(chance), 1e-12), hops)
