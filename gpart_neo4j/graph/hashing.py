"""64-bit hashes of Arrow arrays. Shards store them, so they are the same in every release."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph import Integers, columns

GAMMA = 0x9E3779B97F4A7C15
"""The step from one state of SplitMix64 (Steele et al. 2014) to the next."""


def mix(values: Integers) -> Integers:
    """Scramble each integer, by the finaliser of SplitMix64."""
    bits = values.view(np.uint64) + np.uint64(GAMMA)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return np.asarray(bits).view(np.int64)


def of_texts(texts: Sequence[str]) -> Integers:
    return columns.digests(np.array(texts, object)) if len(texts) else np.empty(0, np.int64)


def of_values(values: pa.Array, by_number: bool = False) -> Integers:
    """Hash each number, string or list. With `by_number`, 1.0 hashes as 1 does, and -0.0 as 0."""
    if pa.types.is_list(values.type):
        sizes = values.value_lengths().to_numpy()
        position = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return mix(sums(mix(of_values(values.flatten(), by_number) + position), sizes))
    if pa.types.is_string(values.type):
        coded = values.dictionary_encode()
        return np.asarray(of_texts(coded.dictionary.to_pylist())[coded.indices])
    numbers = values.to_numpy(zero_copy_only=False)
    if pa.types.is_boolean(values.type):
        return mix(of_texts(["false", "true"])[numbers.astype(np.int64)])
    if pa.types.is_integer(values.type):
        return mix(numbers)
    # NaN has many bit patterns.
    bits = mix(np.where(np.isnan(numbers), np.nan, numbers).view(np.int64))
    if by_number:
        is_whole = (numbers == np.floor(numbers)) & (numbers >= -(2.0**63)) & (numbers < 2.0**63)
        bits[is_whole] = numbers[is_whole]
    return mix(bits)


def sums(values: Integers, sizes: Integers) -> Integers:
    """Add up consecutive runs of hashes that have these sizes, wrapping on overflow."""
    running = np.concatenate([np.zeros(1, np.int64), np.cumsum(values)])
    return np.diff(running[np.cumsum(sizes)], prepend=0)
