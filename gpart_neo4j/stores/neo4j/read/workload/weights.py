"""Weights that make a query's generated calls stand for the calls that its samples came from."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from gpart_neo4j.graph import Floats, Integers, Mask

# The share of a query's weight that goes to the samples themselves.
_SAMPLE_SHARE = 0.1


class Draw(NamedTuple):
    """How the start nodes of a query's generated calls were drawn."""

    is_held_out: Mask
    """For each call, whether it serves only the score."""
    num_active: int
    """The number of start nodes that they were evenly drawn from."""
    num_idle: int
    """The number of other start nodes, which lead nowhere."""


def call_weights(sample_sizes: Integers, sizes: Integers, draw: Draw) -> tuple[Floats, Floats]:
    """The weights for fitting and for scoring: of the samples, the generated calls and an idle one.

    A call's size is how many expansions it follows. The last call stands for all idle start nodes.
    """
    is_held_out, num_active, num_idle = draw
    no_samples, is_fitted = np.zeros(len(sample_sizes)), ~is_held_out
    samples = np.concatenate([no_samples + 1 / len(no_samples), np.zeros(len(sizes) + 1)])
    if not is_fitted.any():
        return samples, samples
    # The shards are fitted to some start nodes. Only the held-out ones can stand for the rest.
    rest = (num_active - is_fitted.sum()) / (is_held_out.sum() or 1)
    fit, test = (
        np.append(
            no_samples, _like_samples(np.append(count, num_idle), np.append(sizes, 0), sample_sizes)
        )
        for count in (is_fitted * num_active / is_fitted.sum(), np.where(is_fitted, 1, rest))
    )
    return _SAMPLE_SHARE * samples + (1 - _SAMPLE_SHARE) * fit, test


def _like_samples(count: Floats, sizes: Integers, sample_sizes: Integers) -> Floats:
    """Post-stratification: scale each power of two of the sizes to its share among the samples."""
    stratum, sample_stratum = (np.frexp(s)[1] for s in (sizes, sample_sizes))
    total = np.bincount(stratum, count, 64)
    seen, scale = np.bincount(sample_stratum, minlength=64)[total > 0], np.zeros(64)
    scale[total > 0] = _shares(seen, total[total > 0] / total.sum()) / total[total > 0]
    return count * scale[stratum]


def _shares(seen: Integers, even: Floats) -> Floats:
    """The share of new calls in each stratum, given how many samples were `seen` in it.

    An application may ask about all start nodes alike, which gives the shares `even`, or prefer
    some, such as those with much data. The two count by how well they explain the samples. The
    second has a Dirichlet prior that is worth one sample.
    """
    prior = 1 / len(seen)
    if_even = seen @ np.log(even)
    if_skewed = (gammaln(seen + prior) - gammaln(prior)).sum() - gammaln(seen.sum() + 1)
    is_even = expit(if_even - if_skewed)
    shares: Floats = is_even * even + (1 - is_even) * (seen + prior) / (seen.sum() + 1)
    return shares
