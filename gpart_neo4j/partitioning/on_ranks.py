"""Partitioning a graph whose relationships are shared among several ranks."""

import numpy as np

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import Graph, Indices
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.incremental.renumbering import renumber
from gpart_neo4j.partitioning.methods import Partition, PartitionOptions
from gpart_neo4j.partitioning.problem_share import ProblemShare
from gpart_neo4j.partitioning.repair import repair
from gpart_neo4j.runtime import devices, progress, spill


def partition(share: Graph, goal: Goal, options: PartitionOptions, comm: Communicator) -> Partition:
    """Collective. The same partition on every rank, by the multilevel engine, that meets `goal`.

    `share` has all nodes, and each relationship is in the `share` of exactly one rank.
    """
    from gpart_neo4j.distributed.blocks import NodeBlocks
    from gpart_neo4j.partitioning import multilevel

    goal.require_feasible()
    spill.page_out()
    problem = ProblemShare.exchanged(share, goal, comm)
    spill.page_out()
    if problem.is_trivial:
        return Partition(_valid(problem, goal, problem.round_robin(), options.old), "trivial")
    name, blocks = devices.resolve(options.device), NodeBlocks(comm, problem.starts)
    with (
        progress.stage("Partitioning"),
        devices.using(name, options.threads, problem.num_nodes) as device,
    ):
        part = multilevel.partition(
            problem, options.quality, device, options.seed, options.threads, blocks
        )
    return Partition(_valid(problem, goal, part, options.old), "multilevel", name)


def _valid(problem: ProblemShare, goal: Goal, part: Indices, old: Indices | None) -> Indices:
    """Collective. `part`, numbered like `old`. If it needs repair, all ranks make the same one."""
    part = goal.with_pins(part if old is None else renumber(part, goal.num_parts, old))
    is_balanced = np.bincount(part, goal.node_weight).max() <= goal.tight_capacity
    if is_balanced and np.bincount(part, minlength=goal.num_parts).all():
        return part
    return repair(problem.around_cut(part), goal, part)
