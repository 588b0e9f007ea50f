"""The halo: the other ranks' nodes that are next to this rank's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import Graph, Indices, columns

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Halo:
    """The other ranks' nodes that are adjacent to this rank's, and the relationships to them.

    Halo nodes are numbered after the local nodes, in the order of the ranks that own them.
    """

    comm: Communicator
    relationships: Mapping[str, Any]
    """The relationships between a local and a halo node, in the form of `Graph.relationships`."""
    sent: Sequence[Indices]
    """For each rank, the local nodes that are in that rank's halo."""
    received: Sequence[int]
    """For each rank, how many of its nodes are in this halo."""

    def fetch(self, x: "Tensor") -> "Tensor":
        """Collective. Fetch the halo nodes' rows of `x` from their owners, with no gradient.

        (local nodes, width) to (halo nodes, width).
        """
        rows = x.detach()[np.concatenate(self.sent)]
        return self.comm.exchange_rows(rows, [*map(len, self.sent)], list(self.received))


def split(share: Graph, owner: Indices, comm: Communicator) -> tuple[dict[str, Any], Halo]:
    """Collective. The relationships among this rank's nodes, in local numbers, and their halo.

    Each relationship is in the `share` of one rank, which sends it to the owners of both its ends.
    So both know the same ones, whatever changes in the database meanwhile.
    """
    start = owner[share.source]
    is_misplaced = start != comm.rank
    arrived = comm.all_to_all(
        [share.relationships(is_misplaced & (start == rank)) for rank in range(comm.size)]
    )
    arrived[comm.rank] = share.relationships(~is_misplaced)
    outgoing = replace(share, **columns.concatenate_rows(arrived))
    del arrived
    to = owner[outgoing.target]
    crossing = to != comm.rank
    messages = [outgoing.relationships(crossing & (to == rank)) for rank in range(comm.size)]
    pieces = [*messages, *comm.all_to_all(messages)]
    border = columns.concatenate_rows(pieces)

    leaves = owner[border["source"]] == comm.rank
    near = np.where(leaves, border["source"], border["target"])
    far = np.where(leaves, border["target"], border["source"])
    own, halo = np.flatnonzero(owner == comm.rank), np.unique(far)
    halo = halo[np.argsort(owner[halo], kind="stable")]
    number = np.empty(len(owner), np.int32)
    number[np.concatenate([own, halo])] = np.arange(len(own) + len(halo))

    inside = outgoing.relationships(~crossing)
    for relationships in (inside, border):
        for end in ("source", "target"):
            relationships[end] = number[relationships[end]]
    sent = [np.unique(number[near[owner[far] == rank]]) for rank in range(comm.size)]
    received = np.bincount(owner[halo], minlength=comm.size).tolist()
    return inside, Halo(comm, border, sent, received)
