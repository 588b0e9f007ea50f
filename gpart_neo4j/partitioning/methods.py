"""The entry point of partitioning: run the chosen method, then repair its answer to be valid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gpart_neo4j.graph import Floats, Graph, Indices, Matrix
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.incremental.renumbering import renumber
from gpart_neo4j.partitioning.limits import GPU_BYTES_PER_EDGE, MIN_GPU_EDGES
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.native.libraries import libraries
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import fill_empty_parts, repair
from gpart_neo4j.runtime import devices, progress


@dataclass(frozen=True)
class GapOptions:
    """The options that only the method `gap` reads."""

    settings: GapSettings = field(default_factory=GapSettings)
    features: Matrix | None = None
    model: SavedModel | None = None
    refine: bool = True


@dataclass(frozen=True)
class PartitionOptions:
    """How to search for a partition. `Goal` says what the partition must satisfy."""

    method: str = "auto"
    quality: str = "balanced"
    device: str = "auto"
    seed: int = 0
    threads: int = 1
    gap: GapOptions = field(default_factory=GapOptions)
    old: Indices | None = None
    """The part that each node had before, or -1. The new parts are numbered to match."""


@dataclass(frozen=True)
class Partition:
    """A method's answer."""

    part: Indices
    """Each node's part."""
    solver: str
    """The library or engine that found it."""
    device: str = "cpu"
    unrefined: Indices | None = None
    """For GAP, the network's own partition, before local search."""


def partition(graph: Graph, goal: Goal, options: PartitionOptions) -> Partition:
    """A partition of `graph` that meets `goal`. Raises `UsageError` if none is found."""
    goal.require_feasible()
    problem = Problem.from_graph(graph, goal.num_parts, goal.imbalance, goal.node_weight)
    return solve(problem, goal, options)


def solve(problem: Problem, goal: Goal, options: PartitionOptions) -> Partition:
    """The same as `partition`, for a `Problem`. On a `ProblemShare` it is collective."""
    if problem.is_trivial:
        found = Partition(problem.round_robin(), "trivial")
    else:
        found = METHODS[options.method](problem, options)

    def valid(part: Indices) -> Indices:
        renumbered = part if options.old is None else renumber(part, goal.num_parts, options.old)
        return repair(problem, goal, renumbered)

    unrefined = None if found.unrefined is None else valid(found.unrefined)
    part = spread(problem, goal, valid(found.part), options)
    return replace(found, part=part, unrefined=unrefined)


def spread(
    problem: Problem,
    goal: Goal,
    start: Indices,
    options: PartitionOptions,
    load: tuple[Floats, float] | None = None,
) -> Indices:
    """Collective. `start`, which meets the rest of `goal`, with its groups spread. Or a refusal.

    `load` is a further weight for each node, and the most of it that a part may have.
    """
    if goal.spreads_groups(start):
        return start
    from gpart_neo4j.partitioning import multilevel

    with (
        progress.stage("Spreading the groups"),
        devices.using("cpu", options.threads, problem.num_nodes),
    ):
        part = multilevel.spread(problem, goal, start, options.quality, options.seed, load)
    return fill_empty_parts(problem, goal, part)


def _auto(problem: Problem, options: PartitionOptions) -> Partition:
    if _wants_gpu(problem, options.device):
        return _multilevel(problem, options)
    with progress.stage("Partitioning"):
        return Partition(*portfolio.solve(problem, options.quality, options.seed, options.threads))


def _wants_gpu(problem: Problem, device: str) -> bool:
    if device != "auto":
        return devices.resolve(device) != "cpu"
    if problem.num_edges < MIN_GPU_EDGES or (name := devices.resolve(device)) == "cpu":
        return False
    return devices.free_bytes(name) > GPU_BYTES_PER_EDGE * (problem.num_edges + problem.num_nodes)


def _metis(problem: Problem, options: PartitionOptions) -> Partition:
    with progress.stage("Partitioning"), libraries(problem, threads=1) as native:
        return Partition(native.metis(options.seed), "metis")


def _multilevel(problem: Problem, options: PartitionOptions) -> Partition:
    from gpart_neo4j.partitioning import multilevel

    name = devices.resolve(options.device)
    with (
        progress.stage("Partitioning"),
        devices.using(name, options.threads, problem.num_nodes) as device,
    ):
        part = multilevel.partition(problem, options.quality, device, options.seed, options.threads)
    return Partition(part, "multilevel", name)


def _gap(problem: Problem, options: PartitionOptions) -> Partition:
    from gpart_neo4j.partitioning import multilevel
    from gpart_neo4j.partitioning.gap.api import cut_by_training, load

    gap, name = options.gap, devices.resolve(options.device)
    with devices.using(name, options.threads, problem.num_nodes) as device:
        if gap.model:
            model = load(gap.model)
            raw = model.cut(problem, gap.features, device, options.seed)
        else:
            raw = cut_by_training(problem, gap.features, gap.settings, device, options.seed)
        part = multilevel.refine(problem, raw, device, options.seed) if gap.refine else raw
    return Partition(part, "gap", name, unrefined=raw)


METHODS: dict[str, Callable[[Problem, PartitionOptions], Partition]] = {
    "auto": _auto,
    "metis": _metis,
    "multilevel": _multilevel,
    "gap": _gap,
}
