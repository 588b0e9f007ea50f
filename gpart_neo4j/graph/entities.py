"""The names of the columns, labels and properties that gpart gives to nodes."""

import json

NODE_ID = "nodeId"
"""The column of a table of nodes that holds their element ids."""
GENERATED_KEY = "gpartKey"
HOME_SHARD = "gpartShard"
MISSING = "gpartMissing"
"""Lists what a node lacks on a shard: `>TYPE` for outgoing relationships, `<TYPE` for incoming."""
PROXY_LABEL = "GPartProxy"
REPLICA_LABEL = "GPartReplica"
MARK_LABELS = frozenset([PROXY_LABEL, REPLICA_LABEL])
MARK_PROPERTIES = (HOME_SHARD, MISSING)
"""With `MARK_LABELS`, all that a node may have on a shard and not in the source."""

dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
"""Canonical JSON, in which equal values have equal text."""
