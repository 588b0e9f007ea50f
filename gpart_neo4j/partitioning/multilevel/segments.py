"""Segmented reductions, which the engine uses in place of loops and hash tables.

Each takes n items as tensors of shape [n]. `group` holds each item's group, in any order.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from gpart_neo4j.nn import waiting

_LOW_BITS = 2**32 - 1


def take(values: Tensor, index: Tensor) -> Tensor:
    """The same as `values[index]`, but several times faster on a CPU."""
    return values.index_select(0, index)


def positions(mask: Tensor) -> Tensor:
    """The indices at which a one-dimensional `mask` is true."""
    return mask.nonzero().squeeze(1)


def starts(sizes: Tensor) -> Tensor:
    """The `indptr` [n + 1] of a CSR matrix whose rows have these `sizes`."""
    return torch.cat([sizes.new_zeros(1), sizes.cumsum(0, dtype=sizes.dtype)])


def expand(indptr: Tensor, rows: Tensor, count: int | None = None) -> tuple[Tensor, Tensor]:
    """For each entry in `rows` of a CSR matrix, its row's index among them, and its position.

    `count` is the number of those entries, if it is known.
    """
    start = take(indptr, rows)
    size = take(indptr[1:], rows).sub_(start).long()
    row = torch.repeat_interleave(size, output_size=count)
    shift = size.cumsum(0).neg_().add_(size).add_(start)
    return row, take(shift, row).add_(torch.arange(len(row), device=row.device))


def joined(batches: Iterable[Sequence[Tensor]]) -> list[Tensor]:
    """Concatenate the first tensors of one or more batches, their second ones, and so on."""
    return [own[0] if len(own) == 1 else torch.cat(own) for own in zip(*batches, strict=True)]


def sum_by(group: Tensor, values: Tensor, num_groups: int) -> Tensor:
    """The sum of each group's values, [num_groups]."""
    return values.new_zeros(num_groups).scatter_add_(0, group, values)


def sum_by_pair(
    row: Tensor, column: Tensor, values: Tensor, num_columns: int, may_repeat: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Coalesce a sparse matrix: the row, column and sum of each distinct pair, in sorted order.

    With `may_repeat`, a GPU lists a pair as often as it was given, and so need not count them.
    """
    bits = num_columns.bit_length()
    key, order = (row << bits).bitwise_or_(column).sort()
    if may_repeat and waiting.is_queued(key):
        pair = (key.diff(prepend=key[:1]) != 0).cumsum(0)
        total = take(sum_by(pair, take(values, order), len(key)), pair)
    else:
        key, pair = key.unique_consecutive(return_inverse=True)
        total = sum_by(pair, take(values, order), len(key))
    return key >> bits, key.bitwise_and_((1 << bits) - 1), total


def max_by(group: Tensor, score: Tensor, label: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    """Each group's highest int32 `score` and the `label` that goes with it, both [num_groups].

    The higher label breaks a tie. An empty group has score 0 and label 0.
    """
    packed = (score.long() << 32).bitwise_or_(label)
    best = packed.new_zeros(num_groups).scatter_reduce_(0, group, packed, "amax")
    return (best >> 32).int(), best & _LOW_BITS


def argmax_by(group: Tensor, score: Tensor, num_groups: int) -> Tensor:
    """The index of the highest float32 `score` in each group that is not empty, in their order."""
    positive = (sortable(score) >> 1).add_(2**30)
    highest, index = max_by(
        group, positive, torch.arange(len(group), device=group.device), num_groups
    )
    return take(index, positions(highest))


def sortable(values: Tensor) -> Tensor:
    """Map float32 to int32, keeping the order. Integers sort faster, and can be packed in a key."""
    bits = values.view(torch.int32)
    return bits ^ ((bits >> 31) & (2**31 - 1))


def prefix_weight(group: Tensor, cost: Tensor, weight: Tensor, num_groups: int) -> Tensor:
    """For each item, the weight of those before it when its group is sorted by float32 `cost`."""
    order = (group.long() << 32).add_(sortable(cost)).sort(stable=True).indices
    sorted_weight = take(weight, order)
    total = sum_by(group, weight, num_groups)
    prefix = torch.empty_like(weight).scatter_(
        0, order, sorted_weight.cumsum(0, dtype=weight.dtype).sub_(sorted_weight)
    )
    return prefix.sub_(take(total.cumsum(0, dtype=weight.dtype).sub_(total), group))


def admit(group: Tensor, cost: Tensor, weight: Tensor, spare: Tensor) -> Tensor:
    """A mask [n] of each group's cheapest items that fit in its `spare` weight [num_groups]."""
    return prefix_weight(group, cost, weight, len(spare)).add_(weight) <= take(spare, group)
