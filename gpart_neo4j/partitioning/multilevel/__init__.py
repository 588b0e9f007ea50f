"""gpart's own multilevel partitioner, in tensor operations that run on any device."""

from gpart_neo4j.partitioning.multilevel.engine import adapt, partition, refine

__all__ = ["adapt", "partition", "refine"]
