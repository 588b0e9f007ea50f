"""`--output` as a METIS partition file: each node's part on a line of its own, with no keys."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.cuts.partition_input import COLUMN
from gpart_neo4j.stores.base import Store

if TYPE_CHECKING:
    import pandas as pd


def is_named(path: Path) -> bool:
    """Whether a name ends as those of METIS do: in .part, perhaps with the number of parts."""
    return bool(re.search(r"\.part(\.\d+)?\Z", path.name, re.IGNORECASE))


def require_line_per_node(config: Config, store: Store, comm: Communicator) -> None:
    """Refuse unless the number of a line will tell which node it is for."""
    from gpart_neo4j.stores.files.store import FileStore

    if not isinstance(config, PartitionConfig):
        reason = "only partition gives parts"
    elif replicating := config.changed("replicate_labels", "replicate_hubs"):
        reason = f"with `{replicating[0]}`, some nodes belong to every part"
    elif config.node_labels:
        reason = "`node_labels` may skip some nodes"
    elif not isinstance(store, FileStore):
        reason = "a database keeps its nodes in no order"
    elif not store.has_node_order(comm):
        reason = "this graph has neither one table of nodes, nor keys that count up from 0 or 1"
    else:
        return
    raise UsageError(
        f"`output` names a METIS partition file, whose lines are the parts of all nodes in order, "
        f"but {reason}. Write a .csv or .parquet file, which has each node's key."
    )


def write(nodes: "pd.DataFrame", path: Path) -> None:
    nodes[COLUMN].to_csv(path, header=False, index=False, lineterminator="\n", compression=None)
