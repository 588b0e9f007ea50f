"""The typical values that take the place of an occluded one.

A blank would not do. Training may never have met one, so every property would seem to matter.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from scipy import sparse

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.features.aggregate_fitting import RelationshipSampler
from gpart_neo4j.features.aggregates import Aggregate, of_types
from gpart_neo4j.features.blocks import Features, dense
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.graph import LABEL_COLUMN, Floats, Integers, Mask, Matrix, columns
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.explain.sketch import ROUNDS

_SAMPLE_SIZE = 1_000


@dataclass(frozen=True)
class StandIns:
    """For each round, the encoded features of a target node and of a context node, and a label.

    Each property is drawn separately, so no row is a real node's. A model keeps them, since the
    few nodes around one that is scored by key are not typical.
    """

    row: Integers
    column: Integers
    value: Matrix
    """These three list the non-zero features. Row `2 * round + 1` is for the context nodes."""
    y: Matrix
    """(rounds, outputs)"""
    relationship_values: Sequence[Sequence[Any]]
    """For each of the encoding's aggregates, a value of its property for each round."""

    def __post_init__(self) -> None:
        if {*map(len, [self.y, *self.relationship_values])} != {ROUNDS}:
            raise ValueError(f"it needs {ROUNDS} stand-ins for each input")

    @classmethod
    def of(cls, data: TrainingData, encoding: FeatureEncoding, is_target: Mask) -> "StandIns":
        """Collective. A target node's gap is a value like any other. A context node's is not."""
        rng, blocks = (
            np.random.default_rng(0),
            [sparse.coo_array((2 * ROUNDS, 0), dtype=np.float32)],
        )
        for name, span in spans_of(encoding).items():
            context = ~is_target & has_value(encoding, data.x, name)
            pools = (is_target, context if data.graph.any(context) else is_target)
            own, order = data.x[:, span], rng.permutation(ROUNDS)
            drawn = np.stack([_spread(own[pool], data.comm)[order] for pool in pools], axis=1)
            blocks.append(sparse.coo_array(drawn.reshape(2 * ROUNDS, -1)))
        x = sparse.hstack(blocks, "coo")
        y = _spread(data.known.y, data.comm)[rng.permutation(ROUNDS)]
        sampler = RelationshipSampler(data.graph)
        values = [_typical(sampler, one, rng) for one in encoding.aggregates]
        return cls(x.row.astype(np.int64), x.col.astype(np.int64), x.data, y, values)

    def features(self, width: int) -> Matrix:
        """(2 * rounds, width)"""
        x = sparse.coo_array((self.value, (self.row, self.column)), (2 * ROUNDS, width))
        return np.asarray(x.toarray(), np.float32)


def spans_of(encoding: FeatureEncoding) -> Mapping[str, slice]:
    """The columns of the node labels, and then those of each property."""
    labels = {LABEL_COLUMN: slice(0, len(encoding.node_labels))} if encoding.node_labels else {}
    return labels | {name: encoding.columns_of(name) for name in encoding.properties}


def has_value(encoding: FeatureEncoding, x: Features, name: str) -> Mask:
    """The nodes with a value that the model can read. Node labels do not count as one."""
    if name not in encoding.properties:
        return np.zeros(x.shape[0], np.bool_)
    return np.asarray(encoding.fingerprints(x, name) != 0)


def fingerprints(rows: Features) -> Floats:
    """A number for each row, which tells rows apart and rises with each column."""
    return np.asarray(rows @ np.random.default_rng(0).uniform(1, 2, int(rows.shape[1])))


def _spread(rows: Features, comm: Communicator) -> Matrix:
    """Collective. `ROUNDS` of the rows of all ranks, at even quantiles. Zeros if there are none."""
    chosen = _quantiles(np.concatenate(comm.all_gather(_quantiles(rows))))
    return chosen if len(chosen) else np.zeros((ROUNDS, rows.shape[1]), np.float32)


def _quantiles(rows: Features) -> Matrix:
    return dense(rows[np.argsort(fingerprints(rows))[_ranks(rows.shape[0])]])


def _typical(
    sampler: RelationshipSampler, aggregate: Aggregate, rng: np.random.Generator
) -> list[Any]:
    """Collective. Values at even quantiles, as JSON holds them. `None` for those that it cannot."""
    among = sampler.having(aggregate.name) & of_types(sampler.around, aggregate.types)
    sample = columns.as_list(sampler.sample(aggregate.name, among)[0][:_SAMPLE_SIZE])
    plain = [value.isoformat() if isinstance(value, date) else value for value in sample]
    numbers = sorted(v for v in plain if isinstance(v, int | float) and math.isfinite(v))
    texts = [v for v in plain if v and all(isinstance(item, str) for item in columns.items(v))]
    pool = [*numbers, *sorted(texts, key=str)] or [None]
    return [pool[rank] for rank in rng.permutation(_ranks(len(pool)))]


def _ranks(count: int) -> Integers:
    return (2 * np.arange(ROUNDS if count else 0) + 1) * count // (2 * ROUNDS)
