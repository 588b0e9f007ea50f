"""gpart's own multilevel partitioner, in tensor operations that run on any device.

`engine` runs the three phases:

1. `coarsening` contracts clusters of nodes, level by level, as KaMinPar does (Gottesbüren et al.
   2021, "Deep Multilevel Graph Partitioning").
2. `initial_partitioning` cuts the coarsest graph.
3. `jet` and `rebalancing` refine the cut on each level on the way back (Gilbert et al. 2023, "Jet:
   Multilevel Graph Partitioning on Graphics Processing Units").

Refinement keeps a `Balance`: one `Capacity`, or the several `Constraints` with which
`multiconstraint` spreads groups. `adaptation` adds a cost for leaving an old part.

An edge is stored as two arcs, one from each end. Unless a docstring says otherwise, a partition is
an integer tensor of shape [num_nodes] that holds each node's part.

On several ranks, each holds the arcs of its own nodes, its *rows*, and decides for those. All know
every node's cluster or part, and exchange their moves after each round. So they find the very
partition that one process finds.
"""

from gpart_neo4j.partitioning.multilevel.adaptation import adapt
from gpart_neo4j.partitioning.multilevel.engine import partition, refine
from gpart_neo4j.partitioning.multilevel.multiconstraint import respread, spread

__all__ = ["adapt", "partition", "refine", "respread", "spread"]
