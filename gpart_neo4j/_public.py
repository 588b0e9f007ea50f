"""The public names, which the package loads on first use."""

from gpart_neo4j.client import GPart
from gpart_neo4j.errors import (
    DatabaseError,
    GPartError,
    RefusedError,
    SupersededError,
    UnreachableError,
    UsageError,
)
from gpart_neo4j.operations.classify import ClassifyResult
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.refresh import SyncResult
from gpart_neo4j.operations.embed import EmbedResult
from gpart_neo4j.operations.evaluate import EvaluateResult
from gpart_neo4j.operations.import_graph import ImportResult
from gpart_neo4j.operations.link_results import PredictLinksResult
from gpart_neo4j.operations.partition import PartitionResult
from gpart_neo4j.operations.predict import PredictResult
from gpart_neo4j.operations.regress import RegressResult
from gpart_neo4j.operations.shard.export import ShardExportResult
from gpart_neo4j.operations.shard.load import ShardLoadResult
from gpart_neo4j.operations.shard.verify import ShardVerifyResult
from gpart_neo4j.operations.train_gap import TrainGapResult
from gpart_neo4j.operations.write import WriteResult
from gpart_neo4j.shards import Shards

__all__ = [
    "ClassifyResult",
    "DatabaseError",
    "EmbedResult",
    "Estimate",
    "EvaluateResult",
    "GPart",
    "GPartError",
    "ImportResult",
    "PartitionResult",
    "PredictLinksResult",
    "PredictResult",
    "RefusedError",
    "RegressResult",
    "ShardExportResult",
    "ShardLoadResult",
    "ShardVerifyResult",
    "Shards",
    "SupersededError",
    "SyncResult",
    "TrainGapResult",
    "UnreachableError",
    "UsageError",
    "WriteResult",
]
