"""The partitioners by name, and the steps that make any of them keep the promise of validity."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gpart_neo4j.graph import Graph, Indices, Matrix
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.limits import GPU_BYTES_PER_EDGE
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.native.libraries import libraries
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.renumbering import renumber
from gpart_neo4j.partitioning.repair import repair
from gpart_neo4j.runtime import devices, progress

# Below this, a CPU has finished before torch has loaded and reached the GPU.
_GPU_EDGES = 10_000_000


@dataclass(frozen=True)
class GapOptions:
    settings: GapSettings = field(default_factory=GapSettings)
    features: Matrix | None = None
    model: SavedModel | None = None
    refine: bool = True


@dataclass(frozen=True)
class Plan:
    method: str = "auto"
    quality: str = "balanced"
    device: str = "auto"
    seed: int = 0
    threads: int = 1
    gap: GapOptions = field(default_factory=GapOptions)
    old: Indices | None = None
    """The part that each node had before, or -1. The new parts are numbered to match."""


@dataclass(frozen=True)
class Cut:
    part: Indices
    solver: str
    device: str = "cpu"
    unrefined: Indices | None = None


def partition(graph: Graph, goal: Goal, plan: Plan) -> Cut:
    """A valid partition of `graph`, or a refusal."""
    goal.require_feasible()
    problem = Problem.from_graph(graph, goal.num_parts, goal.imbalance, goal.node_weight)
    return solve(problem, goal, plan)


def solve(problem: Problem, goal: Goal, plan: Plan) -> Cut:
    if problem.is_trivial:
        cut = Cut(problem.in_turn(), "trivial")
    else:
        cut = METHODS[plan.method](problem, plan)

    def valid(part: Indices) -> Indices:
        renumbered = part if plan.old is None else renumber(part, goal.num_parts, plan.old)
        return repair(problem, goal, renumbered)

    unrefined = None if cut.unrefined is None else valid(cut.unrefined)
    return replace(cut, part=valid(cut.part), unrefined=unrefined)


def _auto(problem: Problem, plan: Plan) -> Cut:
    if _wants_gpu(problem, plan.device):
        return _multilevel(problem, plan)
    with progress.stage("Partitioning"):
        return Cut(*portfolio.solve(problem, plan.quality, plan.seed, plan.threads))


def _wants_gpu(problem: Problem, device: str) -> bool:
    if device != "auto":
        return devices.resolve(device) != "cpu"
    if problem.num_edges < _GPU_EDGES or (name := devices.resolve(device)) == "cpu":
        return False
    return devices.free_bytes(name) > GPU_BYTES_PER_EDGE * (problem.num_edges + problem.num_nodes)


def _metis(problem: Problem, plan: Plan) -> Cut:
    with progress.stage("Partitioning"), libraries(problem, threads=1) as native:
        return Cut(native.metis(plan.seed), "metis")


def _multilevel(problem: Problem, plan: Plan) -> Cut:
    from gpart_neo4j.partitioning import multilevel

    name = devices.resolve(plan.device)
    with (
        progress.stage("Partitioning"),
        devices.using(name, plan.threads, problem.num_nodes) as device,
    ):
        part = multilevel.partition(problem, plan.quality, device, plan.seed, plan.threads)
    return Cut(part, "multilevel", name)


def _gap(problem: Problem, plan: Plan) -> Cut:
    from gpart_neo4j.partitioning import multilevel
    from gpart_neo4j.partitioning.gap.api import GapModel, cut_by_training

    gap, name = plan.gap, devices.resolve(plan.device)
    with devices.using(name, plan.threads, problem.num_nodes) as device:
        if gap.model:
            model = GapModel.from_arrays(dict(gap.model.arrays), dict(gap.model.architecture))
            raw = model.cut(problem, gap.features, device, plan.seed)
        else:
            raw = cut_by_training(problem, gap.features, gap.settings, device, plan.seed)
        part = multilevel.refine(problem, raw, device, plan.seed) if gap.refine else raw
    return Cut(part, "gap", name, unrefined=raw)


METHODS: dict[str, Callable[[Problem, Plan], Cut]] = {
    "auto": _auto,
    "metis": _metis,
    "multilevel": _multilevel,
    "gap": _gap,
}
