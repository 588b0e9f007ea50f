"""What the rest of gpart calls. Unlike `settings`, this loads torch."""

from gpart_neo4j.partitioning.gap.direct import cut_by_training
from gpart_neo4j.partitioning.gap.model import GapModel
from gpart_neo4j.partitioning.gap.reuse import train

__all__ = ["GapModel", "cut_by_training", "train"]
