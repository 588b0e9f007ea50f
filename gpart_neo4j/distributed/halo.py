"""From the relationships that start on a rank to that rank's share of the graph."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.distributed.local_graph import Halo, LocalGraph
from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.graph import Graph


def settle(whole: Graph, ownership: NodeOwnership) -> LocalGraph:
    """The rank's own nodes and their halo. Of `whole`, only what starts at them is used.

    A relationship between two ranks is read by one and sent to the other. So both know the same
    ones, whatever changes in the database meanwhile.
    """
    if (owner := ownership.owner) is None:
        return LocalGraph(**vars(whole))
    outgoing = replace(whole, **whole.relationships(owner[whole.source] == ownership.comm.rank))
    comm, to = ownership.comm, owner[outgoing.target]
    crossing = to != comm.rank
    messages = [outgoing.relationships(crossing & (to == rank)) for rank in range(comm.size)]
    pieces = [*messages, *comm.all_to_all(messages)]
    border = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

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
    return LocalGraph(
        len(own),
        **inside,
        type_names=whole.type_names,
        ownership=ownership,
        halo=Halo(
            border,
            sent=[np.unique(number[near[owner[far] == rank]]) for rank in range(comm.size)],
            received=np.bincount(owner[halo], minlength=comm.size).tolist(),
        ),
    )
