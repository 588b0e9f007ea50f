"""Partitioning a graph whose relationships are shared among several ranks."""

from dataclasses import replace

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import Graph
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.methods import Partition, PartitionOptions, solve
from gpart_neo4j.partitioning.problem_share import ProblemShare
from gpart_neo4j.runtime import spill


def partition(share: Graph, goal: Goal, options: PartitionOptions, comm: Communicator) -> Partition:
    """Collective. The same partition on every rank, by the multilevel engine, that meets `goal`.

    `share` has all nodes, and each relationship is in the `share` of exactly one rank.
    """
    goal.require_feasible()
    spill.page_out()
    problem = ProblemShare.exchanged(share, goal, comm)
    spill.page_out()
    found = solve(problem, goal, replace(options, method="multilevel"))
    del problem
    spill.page_out()
    return found
