"""Hubs whose replication saves storage.

A node that is on every shard need not be whole at its home, which spares that shard the proxies of
its neighbours.
"""

import numpy as np

from gpart_neo4j.graph import Floats
from gpart_neo4j.graph.expansions import distinct
from gpart_neo4j.sharding.layout import Layout


def nodes_saved(layout: Layout) -> Floats:
    """For each node, about how many fewer nodes the shards would store if it were on all of them.

    A proxy goes only with the last node that needs it, so those nodes share the credit.
    """
    graph, part, num_shards = layout.graph, layout.part, layout.num_shards
    source, target = graph.source.astype(np.int64), graph.target.astype(np.int64)
    cut = (part[source] != part[target]) & ~layout.is_replica[source] & ~layout.is_replica[target]
    ends = np.stack([source[cut], target[cut]])
    node, neighbor = np.divmod(distinct((ends * graph.num_nodes + ends[::-1]).ravel()), len(part))
    proxies, proxy, sharers = np.unique(
        neighbor * num_shards + part[node], return_inverse=True, return_counts=True
    )
    new_copies = num_shards - 1 - np.bincount(proxies // num_shards, minlength=len(part))
    return np.bincount(node, 1 / sharers[proxy], len(part)) - new_copies
