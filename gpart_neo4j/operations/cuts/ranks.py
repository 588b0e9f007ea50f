"""Sharing a graph out over ranks for learning, by a partition that the ranks make if need be."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.request import NodeParts, Request


def split_across_ranks(context: Context, request: Request, parts_from: str | None) -> Request:
    """Collective. Change the request so that each rank reads only the parts assigned to it.

    They are those of the property `parts_from`. With none, the graph is cut first.
    """
    if context.comm.size == 1:
        return request
    if request.nodes.keys:
        raise UsageError("`keys` needs only one process, so run it without torchrun.")
    request = replace(request, comm=context.comm)
    if parts_from is None:
        return replace(request, parts=_cut(context, request))
    properties = tuple(dict.fromkeys([*request.properties, parts_from]))
    return replace(request, properties=properties, partition_property=parts_from)


@progress.share(0.05)
def _cut(context: Context, request: Request) -> NodeParts:
    """Collective. Read the selected graph's structure, and cut it into a part for each rank."""
    from gpart_neo4j.partitioning import on_ranks
    from gpart_neo4j.partitioning.goal import Goal
    from gpart_neo4j.partitioning.methods import PartitionOptions

    comm = context.comm
    with context.store.open(request.structure()) as snapshot:
        share, own_ids = snapshot.reader.relationships(), snapshot.reader.ids
    goal = Goal(comm.size, 0.03, np.ones(share.num_nodes))
    options = PartitionOptions(quality="fast", device="cpu", threads=request.threads)
    part = on_ranks.partition(share, goal, options, comm).part
    return NodeParts(np.sort(np.concatenate(comm.all_gather(own_ids))), part)
