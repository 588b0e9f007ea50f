"""The nodes of a file that gives only how many there are."""

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime import memory
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.tables import KEY

_MAX_NODES = 2**30
_BYTES_PER_NODE = 200


def numbered_nodes(first: int, count: int, where: str) -> Sheet:
    """A sheet of `count` keys from `first` on. `where` is the place that announces them."""
    limit = min(_MAX_NODES, memory.available() // _BYTES_PER_NODE)
    if not 0 <= count <= limit:
        raise UsageError(f"{where} announces {count:,} nodes, and at most {limit:,} fit in memory.")
    return Sheet(pa.table({KEY: np.arange(first, first + count)}), where, lambda row: where)
