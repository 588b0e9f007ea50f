"""Sums, maxima and quotas over groups: what the engine has in place of loops and hash tables."""

import torch
from torch import Tensor

_LOW_BITS = 2**32 - 1


def take(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, which is several times slower on a CPU."""
    return values.index_select(0, index)


def positions(mask: Tensor) -> Tensor:
    return mask.nonzero().squeeze(1)


def sum_by(group: Tensor, values: Tensor, num_groups: int) -> Tensor:
    return values.new_zeros(num_groups).scatter_add_(0, group, values)


def sum_by_pair(
    row: Tensor, column: Tensor, values: Tensor, num_columns: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct (row, column) pairs in ascending order, and the total of each."""
    bits = num_columns.bit_length()
    key, order = (row << bits).bitwise_or_(column).sort()
    key, pair = key.unique_consecutive(return_inverse=True)
    total = sum_by(pair, take(values, order), len(key))
    return key >> bits, key.bitwise_and_((1 << bits) - 1), total


def best_by(group: Tensor, score: Tensor, label: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    """Each group's highest int32 score and the label that goes with it. An empty one scores 0."""
    packed = (score.long() << 32).bitwise_or_(label)
    best = packed.new_zeros(num_groups).scatter_reduce_(0, group, packed, "amax")
    return (best >> 32).int(), best & _LOW_BITS


def sortable(values: Tensor) -> Tensor:
    """int32s in the same order as these float32s. Integers sort faster, and can be packed."""
    bits = values.view(torch.int32)
    return bits ^ ((bits >> 31) & (2**31 - 1))


def weight_ahead(group: Tensor, cost: Tensor, weight: Tensor, num_groups: int) -> Tensor:
    """The weight before each item when every group queues up by rising float32 `cost`."""
    order = (group << 32).add_(sortable(cost)).sort(stable=True).indices
    queued = take(weight, order)
    total = sum_by(group, weight, num_groups)
    ahead = torch.empty_like(weight).scatter_(0, order, queued.cumsum(0).sub_(queued))
    return ahead.sub_(take(total.cumsum(0).sub_(total), group))


def admit(group: Tensor, cost: Tensor, weight: Tensor, room: Tensor) -> Tensor:
    """Which items get in when each group takes the cheapest for as long as it has `room`."""
    return weight_ahead(group, cost, weight, len(room)).add_(weight) <= take(room, group)
