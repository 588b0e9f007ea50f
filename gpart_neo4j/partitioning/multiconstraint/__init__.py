"""Multi-constraint partitioning: make any method's answer spread groups of nodes evenly too.

The native libraries balance one weight. This engine is in NumPy, so that it needs no torch.
"""

from gpart_neo4j.partitioning.multiconstraint.engine import respread, spread

__all__ = ["respread", "spread"]
