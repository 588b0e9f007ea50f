"""Leaks in a range of an otherwise honest number, such as a refund among payments."""

import numpy as np

from gpart_neo4j.graph import Column, Floats, Integers, Mask
from gpart_neo4j.learning.screening.leak_test import (
    ENOUGH_UNLABELLED,
    NEARLY_NONE,
    SIGNIFICANCE,
    LeakTest,
)

_STRICT = SIGNIFICANCE / 100
"""Every number is tested at both ends and for each class, and a mistake costs an honest input."""
_MIN_OTHERS = 20
_MIN_MARKED = 0.5
"""The share of a class that must lie in the range."""


def marked_by_range(test: LeakTest, values: Column, near: Integers | None = None) -> Mask:
    """Collective. Which of the test's nodes are marked by a leaking range, if there is one.

    `near` has each value's target node, as a position in `test.rows`. By default each has one.
    """
    numbers, marked = _numbers(values), np.zeros(len(test.nodes), np.bool_)
    for sign in (1, -1):
        own = np.full(len(test.rows), np.nan)
        np.fmax.at(own, np.arange(len(values)) if near is None else near, sign * numbers)
        if _marks_a_class(test, highest := test.gather(own)):
            marked |= highest > np.nanmax(highest[~test.is_labelled])
    return marked


def have_more_values(test: LeakTest, marked: Mask, near: Integers) -> bool:
    """Collective. Whether the `marked` nodes have significantly more values than the others."""
    from scipy.stats import mannwhitneyu

    counts = test.gather(np.bincount(near, minlength=len(test.rows)))
    more = mannwhitneyu(counts[marked], counts[~marked], alternative="greater")
    return bool(more.pvalue < SIGNIFICANCE)


def _marks_a_class(test: LeakTest, highest: Floats) -> bool:
    """Whether one class lies above all unlabelled nodes, while the others lie among those."""
    has = ~np.isnan(highest)
    known, unknown = highest[has & test.is_labelled], highest[has & ~test.is_labelled]
    if len(unknown) < ENOUGH_UNLABELLED or not (is_beyond := known > unknown.max()).any():
        return False
    from scipy.stats import hypergeom

    def p_value(nodes: Mask) -> float:
        """The chance that so many of them exceed all unlabelled nodes, if both are alike."""
        return float(
            hypergeom.pmf(0, nodes.sum() + len(unknown), is_beyond[nodes].sum(), len(unknown))
        )

    for is_member in test.y.T > 0:
        own = is_member[has[test.is_labelled]]
        if (
            is_beyond[own].sum() >= _MIN_MARKED * is_member.sum()
            and np.count_nonzero(~own) >= _MIN_OTHERS
            and is_beyond[~own].mean() <= NEARLY_NONE
            and p_value(own) < _STRICT
            # Otherwise the labelled nodes are merely distributed differently.
            and p_value(~own) > SIGNIFICANCE
            # One unlabelled node among the values that only this class has shows them to be honest.
            and not (own & ~is_beyond & (known > known[~own].max())).any()
        ):
            return True
    return False


def _numbers(values: Column) -> Floats:
    """The values that are numbers, and NaN for the others."""
    if values.dtype != object:
        return values.astype(float)
    return np.array([v if isinstance(v, int | float) else np.nan for v in values], float)
