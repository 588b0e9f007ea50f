"""One module per operation: its configuration, its result, and what joins store and algorithm.

Everything here is imported for `gpart --help`, so torch, pandas and the driver load inside the
functions that use them.
"""

from typing import Any

from gpart_neo4j.operations.classify import CLASSIFY
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.embed import EMBED
from gpart_neo4j.operations.evaluate import EVALUATE
from gpart_neo4j.operations.partition import PARTITION
from gpart_neo4j.operations.predict import PREDICT
from gpart_neo4j.operations.predict_links import PREDICT_LINKS
from gpart_neo4j.operations.regress import REGRESS
from gpart_neo4j.operations.sync import SYNC
from gpart_neo4j.operations.train_gap import TRAIN_GAP

OPERATIONS: tuple[Operation[..., Any], ...] = (
    PARTITION,
    EVALUATE,
    TRAIN_GAP,
    CLASSIFY,
    REGRESS,
    PREDICT,
    EMBED,
    PREDICT_LINKS,
    SYNC,
)
