"""`replaceModel`: how the model that was replaced scores, beside the new one."""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import models
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.results import spelt_twice
from gpart_neo4j.operations.predict import PredictConfig, read_as_trained
from gpart_neo4j.runtime import devices, progress
from gpart_neo4j.runtime.deadline import Deadline

if TYPE_CHECKING:
    from gpart_neo4j.learning.comparison import Benchmark
    from gpart_neo4j.operations.config.training import SupervisedKeys

TIME_SHARE = 0.15
"""The share of a time limit that is kept for scoring the old model."""
_SHARED_KEYS = ("model_name", "key_property", "partition_property", "concurrency", "network")


@spelt_twice
class ReplacedModel(TypedDict):
    is_fair: bool
    note: str
    node_count: NotRequired[int]
    old_score: NotRequired[float]
    new_score: NotRequired[float]


def load_replaced(context: Context, name: str | None, kind: str) -> SavedModel | GPartError | None:
    """The model that is saved under `name`, if any, or why it cannot be read."""
    if not (name and context.store.models.is_taken(name)):
        return None
    try:
        return models.load(context.store, name, kind)
    except GPartError as error:
        return error


@progress.stage("Scoring the replaced model")
def compare(
    context: Context,
    config: "SupervisedKeys",
    old: SavedModel | GPartError,
    benchmark: "Benchmark",
    deadline: Deadline,
) -> ReplacedModel:
    """Apply the old model as `predict` would have. If that fails, the result says why."""
    keys: dict[str, Any] = {key: getattr(config, key) for key in _SHARED_KEYS}
    try:
        if isinstance(old, GPartError):
            raise old
        if context.comm.any(deadline.is_late()):
            raise UsageError("the `time_limit` left no time for that.")
        model, graph = read_as_trained(context, PredictConfig.parse(keys), old)
        name = devices.resolve(config.device)
        with devices.using(name, config.concurrency, graph.num_nodes) as device:
            found = benchmark.compare(model, graph, device)
    except GPartError as error:
        return ReplacedModel(is_fair=False, note=f"The old model could not be scored: {error}")
    note = (
        f"The old model's {benchmark.metric} is {found.old_score:.4f} and the new one's "
        f"{found.new_score:.4f}, on the same {found.node_count:,} {benchmark.scored.name} nodes."
    )
    if found.unused_count:
        note += (
            f" The other {found.unused_count:,} do not count, since the old model learnt from "
            "them or does not answer them."
        )
    if found.caveats:
        note += f" This may be unfair: {'; '.join(found.caveats)}."
    return ReplacedModel(
        is_fair=not found.caveats,
        note=note,
        node_count=found.node_count,
        old_score=found.old_score,
        new_score=found.new_score,
    )
