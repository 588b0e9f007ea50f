"""Tags, categories and words that were added to an otherwise honest property with the class."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy import sparse

from gpart_neo4j.features.encoders.numbers import Numbers
from gpart_neo4j.features.encoders.words import Sentences, Tags, Text
from gpart_neo4j.features.type_detection import Encoder
from gpart_neo4j.graph import Column, Floats, Mask, columns
from gpart_neo4j.learning.screening.leak_test import (
    ENOUGH_UNLABELLED,
    NEARLY_NONE,
    SIGNIFICANCE,
    LeakTest,
    predicts_class,
)

_MAX_NODES = 2_500
"""The sample size of each group, labelled and unlabelled. Tokenising is the slow step."""
_FALSE_DISCOVERY_RATE = 0.1
"""The accepted share of honest tokens among those removed from a property that leaks."""


def has_tokens(encoders: Sequence[Encoder]) -> bool:
    """Whether a property has tags or words to test."""
    # Numbers that only labelled nodes reach are a shift, which may be honest.
    is_number = any(isinstance(one, Numbers) for one in encoders)
    return not is_number and any(isinstance(one, Tags | Text | Sentences) for one in encoders)


def without_leaking_tokens(
    encoders: Sequence[Encoder], column: Column, tests: Sequence[LeakTest]
) -> tuple[Sequence[Encoder], list[str]]:
    """A property's encoders without its leaking tokens, and those tokens, commonest first.

    `column` has a value for each local node.
    """
    if not has_tokens(encoders):
        return encoders, []
    samples = [sample for test in tests if (sample := _sample(test, column))]
    if not samples:
        return encoders, []
    # The last one has the finest tokens. A text model has no vocabulary to take them out of.
    tokenizer = [one for one in encoders if isinstance(one, Tags | Text | Sentences)][-1]
    if isinstance(tokenizer, Sentences):
        tokenizer = Text.fit(columns.concatenate([values for _, values in samples]))
    if not tokenizer.vocabulary:
        return encoders, []
    on_labelled = np.zeros(len(tokenizer.vocabulary))
    leaking = np.zeros(len(tokenizer.vocabulary), np.bool_)
    counted = []
    for test, values in samples:
        counts = tokenizer.counts(values) if isinstance(tokenizer, Text) else tokenizer(values)
        counted.append((test, counts))
        leaking |= _leaking(test, counts)
        on_labelled += counts[test.is_labelled].sum(axis=0)
    if not leaking.any():
        return encoders, []
    names = sorted(compress(zip(-on_labelled, tokenizer.vocabulary, strict=True), leaking))
    # The other encoders go too, since a list's length or a whole text would still tell the class.
    # Where a leaking category replaced the honest one, the gap would tell the class just as well.
    gaps = ((test, counts @ ~leaking == 0) for test, counts in counted)
    has_gaps = any(_leaking(test, sparse.csr_array(gap[:, None])).any() for test, gap in gaps)
    is_rest_used = on_labelled[~leaking].any() and not has_gaps
    kept: list[Encoder] = [tokenizer.among(~leaking)] if is_rest_used else []
    return kept, [name for _, name in names]


def _sample(test: LeakTest, column: Column) -> tuple[LeakTest, Column] | None:
    """The test on some of the nodes that have a value, and those values. `None` if too few do."""
    present = test.gather(columns.present(column[test.rows]))
    known, unknown = (np.flatnonzero(present & s) for s in (test.is_labelled, ~test.is_labelled))
    if not len(known) or len(unknown) < ENOUGH_UNLABELLED:
        return None
    keep = np.zeros_like(present)
    for nodes in (known, unknown):
        keep[nodes[:: len(nodes) // _MAX_NODES + 1]] = True
    test = test.among(keep)
    return test, test.gather(column[test.rows])


def _leaking(test: LeakTest, counts: sparse.csr_array) -> Mask:
    """Which tokens leak. `counts` is (the test's nodes, tokens)."""
    from scipy.stats import false_discovery_control

    has = counts > 0
    known, unknown, p_values = has[test.is_labelled], has[~test.is_labelled], _p_values(test, has)
    is_absent = unknown.mean(axis=0) <= NEARLY_NONE * known.mean(axis=0)
    corrected = false_discovery_control(p_values)
    late = is_absent & (corrected < SIGNIFICANCE)
    is_leak = (
        late.any()
        # The honest words of a class that is rare among the unlabelled nodes are on a few of them.
        and np.mean(unknown @ late) <= test.max_filled_share(known @ late)
        and predicts_class(known[:, late].astype(np.float32), test.y)
    )
    if not is_leak:
        return np.zeros(counts.shape[1], np.bool_)
    # The added text also has rarer tokens, and some that the honest text has too.
    is_commoner = np.minimum(p_values, _p_values(test, counts > 1)) < SIGNIFICANCE / len(p_values)
    return np.asarray(is_commoner | (is_absent & (corrected < _FALSE_DISCOVERY_RATE)))


def _p_values(test: LeakTest, has: sparse.csr_array) -> Floats:
    """For each token, the p-value of Fisher's exact test that it is rarer on unlabelled nodes."""
    from scipy.stats import hypergeom

    unknown = has[~test.is_labelled]
    # Rare tokens have the same few pairs of counts, and each p-value is slow to compute.
    pairs, which = np.unique([unknown.sum(axis=0), has.sum(axis=0)], axis=1, return_inverse=True)
    return np.asarray(hypergeom.cdf(pairs[0], has.shape[0], pairs[1], unknown.shape[0])[which])
