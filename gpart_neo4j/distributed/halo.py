"""From the relationships that start on a rank to that rank's share of the graph."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.distributed.communicator import Share
from gpart_neo4j.graph import Graph, Halo


def settle(whole: Graph, share: Share) -> Graph:
    """The rank's own nodes and their halo. Of `whole`, only what starts at them is used.

    A relationship between two ranks is read by one and sent to the other. So both know the same
    ones, whatever changes in the database meanwhile.
    """
    if (owner := share.owner) is None:
        return whole
    outgoing = replace(whole, **whole.relationships(owner[whole.source] == share.team.rank))
    team, to = share.team, owner[outgoing.target]
    crossing = to != team.rank
    messages = [outgoing.relationships(crossing & (to == rank)) for rank in range(team.size)]
    pieces = [*messages, *team.exchange(messages)]
    border = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    leaves = owner[border["source"]] == team.rank
    near = np.where(leaves, border["source"], border["target"])
    far = np.where(leaves, border["target"], border["source"])
    own, halo = np.flatnonzero(owner == team.rank), np.unique(far)
    halo = halo[np.argsort(owner[halo], kind="stable")]
    number = np.empty(len(owner), np.int32)
    number[np.concatenate([own, halo])] = np.arange(len(own) + len(halo))

    inside = outgoing.relationships(~crossing)
    for relationships in (inside, border):
        for end in ("source", "target"):
            relationships[end] = number[relationships[end]]
    return replace(
        outgoing,
        num_nodes=len(own),
        **inside,
        share=share,
        halo=Halo(
            border,
            sent=[np.unique(number[near[owner[far] == rank]]) for rank in range(team.size)],
            received=np.bincount(owner[halo], minlength=team.size).tolist(),
        ),
    )
