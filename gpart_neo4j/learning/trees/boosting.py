"""Gradient-boosted trees, grown by LightGBM from a task's own gradients."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Mask, Matrix
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.task import Task
from gpart_neo4j.learning.trees.table import PathTable
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.model_file import damaged
from gpart_neo4j.runtime import progress, startup
from gpart_neo4j.runtime.deadline import Deadline

if TYPE_CHECKING:
    from lightgbm import Booster

MAX_OUTPUTS = 32
"""Each output has trees of its own, so with more than these the networks are far cheaper."""
_MAX_ROWS = 200_000
_VALUES_PER_THREAD = 2_000_000
"""With less work, threads mostly wait for each other."""
_MAX_ROUNDS, _PATIENCE = 1000, 20
_ROWS_PER_UNLABELLED = 5
_USUAL_WORK = 3e6
"""The rows times columns times outputs above which rounds get fewer and lighter."""
_COMMON = {"max_bin": 63, "lambda_l2": 5, "metric": "None", "verbosity": -1}
_COMMON |= {"deterministic": True, "force_col_wise": True, "feature_pre_filter": False}
# Splits at the best thresholds and at random ones err differently, so their mean does better.
_GREEDY: dict[str, Any] = {"num_leaves": 15, "bagging_fraction": 0.7, "bagging_freq": 1}
_RANDOMISED: dict[str, Any] = {"num_leaves": 31, "extra_trees": True}


@dataclass(frozen=True)
class BoostedTrees:
    """A member of an ensemble: the mean of some forests, which read a `PathTable`."""

    table: PathTable
    forests: Sequence[NDArray[np.uint8]]
    """Each is LightGBM's text form of a model, compressed by zlib."""
    offset: Matrix
    """The outputs before the first tree."""

    name = "boosted trees"

    @classmethod
    def fit(
        cls,
        inputs: InputBuilder,
        plain: Mask,
        validation: Validation,
        quality: str,
        seed: int,
        deadline: Deadline,
    ) -> "BoostedTrees":
        """Collective. Each forest grows until the validation loss stops falling."""
        data, table = inputs.data, PathTable.fit(inputs, plain)
        sampled = data.known.sample(_MAX_ROWS)
        train, held_out = data.known.nodes[sampled], validation.local_nodes
        nodes = np.union1d(train, held_out)
        rows = table(data, data.mask_of(nodes))
        x, y = (
            np.concatenate(data.comm.all_gather(own))
            for own in (rows[np.searchsorted(nodes, train)], data.known.y[sampled])
        )
        # Some rows come again without their label inputs, as in a graph that has no labels.
        again = slice(None, None, _ROWS_PER_UNLABELLED)
        if table.uses_labels:
            x, y = (
                np.vstack([x, table.without_labels(x[again], data.task)]),
                np.vstack([y, y[again]]),
            )
        held_out_x = validation.gather(rows[np.searchsorted(nodes, held_out)])
        offset = data.task.constant_outputs(y)
        heaviness = max(1, x.size * data.task.num_free_outputs / _USUAL_WORK) ** 0.5
        haste = {"fast": 2, "balanced": 1, "best": 0.5}[quality] * heaviness
        settings = _COMMON | {
            "learning_rate": min(0.2, 0.04 * haste),
            "feature_fraction": min(1, max(0.08, 0.3 / heaviness, 8 / x.shape[1])),
            "min_data_in_leaf": int(np.clip(len(x) // 30, 2, 15)),
        }
        kinds = [_GREEDY, _RANDOMISED] * (1 + (quality == "best")) if haste < 2 else [_GREEDY]

        def grow() -> list[NDArray[np.uint8]]:
            booster, forests = _Booster(validation, offset, deadline), list[NDArray[np.uint8]]()
            for number, kind in enumerate(progress.weighted(kinds)):
                if not (forests and deadline.is_late()):
                    own = settings | kind | {"seed": (seed + number) % 2**31}
                    if text := booster.grow(own, x, y, held_out_x):
                        forests.append(_packed(text))
            return forests

        return cls(table, data.comm.broadcast(grow), offset)

    @property
    def uses_labels(self) -> bool:
        return self.table.uses_labels

    @property
    def hops(self) -> int:
        """From how far away a node can reach an output."""
        return max(len(path.steps) for path in self.table.paths)

    def outputs(self, inputs: InputBuilder, budget: DeviceBudget, wanted: Mask) -> Matrix:
        """(nodes, num_outputs). Only the rows of the `wanted` nodes are computed."""
        data = inputs.data
        x, outputs = self.table(data, wanted), np.tile(self.offset, (data.num_nodes, 1))
        for forest in self._boosters if len(x) else ():
            raw = forest.predict(x, raw_score=True, num_threads=_threads(x))
            outputs[wanted] += _padded(raw, data.task) / len(self.forests)
        return outputs

    def neighbours_share(self, task: Task) -> float:
        """The share of the splits' gain that comes from other nodes' properties."""
        is_far = self.table.far_properties(task)
        gains = (forest.feature_importance("gain") for forest in self._boosters)
        gain = sum(gains, np.zeros(len(is_far)))
        return float(gain[is_far].sum() / (gain.sum() or 1))

    @cached_property
    def _boosters(self) -> list["Booster"]:
        lightgbm = _lightgbm()
        try:
            texts = [zlib.decompress(forest.tobytes()).decode() for forest in self.forests]
            return [lightgbm.Booster(model_str=text) for text in texts]
        except (zlib.error, ValueError, lightgbm.basic.LightGBMError) as error:
            raise damaged("the model", "its trees cannot be read") from error


@dataclass(frozen=True)
class _Booster:
    """Grows forests for the task of `validation`."""

    validation: Validation
    offset: Matrix
    deadline: Deadline

    def grow(
        self, settings: Mapping[str, Any], x: Matrix, y: Matrix, held_out_x: Matrix
    ) -> str | None:
        """LightGBM's text form of the best round's forest. `None` if no column can be split."""
        lightgbm = _lightgbm()
        task, free = self.validation.task, self.validation.task.num_free_outputs

        def derivatives(raw: Any, _: object) -> tuple[Any, Any]:
            both = task.derivatives(self.offset + _padded(raw, task), y)
            gradient, curvature = (own[:, -free:].reshape(raw.shape).copy() for own in both)
            return gradient, curvature

        def loss(raw: Any, _: object) -> tuple[str, float, bool]:
            return "loss", self.validation.losses(self.offset + _padded(raw, task)).mean(), False

        params = {**settings, "num_class": free, "num_threads": _threads(x)}
        params["objective"] = "none"
        train = lightgbm.Dataset(x, params=params).construct()
        if all(train.feature_num_bin(column) < 2 for column in range(x.shape[1])):
            return None
        forest = lightgbm.Booster(params, train)
        forest.add_valid(train.create_valid(held_out_x, params=params), "validation")
        losses: list[float] = []
        for _ in progress.track(range(_MAX_ROUNDS), "Boosting trees"):
            forest.update(fobj=derivatives)
            losses.append(forest.eval_valid(loss)[0][2])
            if len(losses) - np.argmin(losses) > _PATIENCE or self.deadline.is_late():
                break
        return str(forest.model_to_string(num_iteration=int(np.argmin(losses)) + 1))


def _lightgbm() -> Any:
    try:
        with startup.hiding("sklearn"), startup.hiding("pandas"):
            import lightgbm
    except OSError as error:
        raise GPartError(
            "LightGBM needs the OpenMP runtime. Install it with `brew install libomp` or "
            "`apt install libgomp1`, or name a `method`."
        ) from error
    return lightgbm


def _threads(x: Matrix) -> int:
    return min(torch.get_num_threads(), 1 + x.size // _VALUES_PER_THREAD)


def _packed(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.compress(text.encode()), np.uint8)


def _padded(raw: Any, task: Task) -> Matrix:
    """The task's outputs, from its free ones."""
    outputs = np.zeros((len(raw), task.num_outputs), np.float32)
    outputs[:, -task.num_free_outputs :] = raw.reshape(len(raw), -1)
    return outputs
