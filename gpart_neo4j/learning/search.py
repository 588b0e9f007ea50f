"""The candidates of one run, trained one after another while they help and time lasts."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from gpart_neo4j.graph import Mask, Matrix
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.ensemble import Candidate, Member
from gpart_neo4j.learning.memory import require_memory
from gpart_neo4j.learning.trainer import Trainer, TrainingRun
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.runtime.deadline import Deadline

_CHEAP_LABELS = 5000
_MIN_TIME_TO_START = 0.5
"""A candidate starts only if this share of the slowest one's time is left."""
_MIN_DERIVED_GAIN = 0.002
"""Propagation must take this share off the validation loss, since it makes each answer read far."""

Derive = Callable[[Sequence[Member], Sequence[Matrix]], dict[str, Matrix]]
"""From the members and their outputs to more candidates' outputs, by name."""


class Selection(NamedTuple):
    """The members that validation has chosen, and how they are blended."""

    members: list[Member]
    outputs: list[Matrix]
    """The members', and then those of any derived candidates that stay."""
    blend: Blend
    candidates: list[Candidate]
    """A record of all that were tried."""


class Search:
    """Trains candidates, and says what each adds on validation. Its methods are collective."""

    def __init__(self, trainer: Trainer, seed: int, deadline: Deadline) -> None:
        self.kept: list[TrainingRun] = []
        self.rejected: list[TrainingRun] = []
        self._unfinished: list[str] = []
        """The candidates that the deadline cut short, or kept from starting."""
        self._trainer, self._seed, self._deadline = trainer, seed, deadline
        self._slowest = 0.0

    def network(self, hparams: Hyperparameters, loss_to_beat: float = inf) -> TrainingRun | None:
        """Train and keep a network, unless there is a candidate already and no time for more."""
        is_late = self._deadline.is_late(_MIN_TIME_TO_START * self._slowest)
        if self.kept and self._trainer.data.comm.any(is_late):
            self._unfinished.append(hparams.name)
            return None
        require_memory([hparams], self._trainer.data.dimensions)
        seed = self._seed + sum(bool(run.history) for run in [*self.kept, *self.rejected])
        fit = partial(self._trainer.fit, hparams, seed, loss_to_beat, self._deadline)
        return self._run(fit)

    def trees(self, plain: Mask, quality: str) -> TrainingRun:
        """Train and keep boosted trees, which read the `plain` columns of the features."""
        return self._run(partial(self._trainer.boost, plain, quality, self._seed, self._deadline))

    def reject(self, run: TrainingRun) -> None:
        self.kept = [other for other in self.kept if other is not run]
        self.rejected.append(run)

    @property
    def cost(self) -> float:
        """How many times more a candidate costs here than on a small graph."""
        return max(1, self._trainer.data.known.total / _CHEAP_LABELS)

    def loss(self) -> float:
        """The validation loss of the best blend of the candidates that are kept."""
        return self._loss([self._trainer.validation.select(run.outputs) for run in self.kept])

    def gain(self, run: TrainingRun) -> float:
        """The share of the other candidates' validation loss that this one takes away."""
        select = self._trainer.validation.select
        others = [select(other.outputs) for other in self.kept if other is not run]
        return self._gain(others, [select(run.outputs)])

    def select(self, derive: Derive | None = None) -> Selection:
        """Blend the candidates, dropping those that add too little until all that stay count.

        `derive` adds candidates that need no training, which stay or go together.
        """
        validation, runs = self._trainer.validation, self.kept
        scores: dict[str, float] = {}
        while True:
            members, outputs = [run.member for run in runs], [run.outputs for run in runs]
            derived = derive(members, outputs) if derive else {}
            trained, extra = ([*map(validation.select, own)] for own in (outputs, derived.values()))
            scores |= {
                n: validation.evaluate(own).score for n, own in zip(derived, extra, strict=True)
            }
            if extra and self._gain(trained, extra) < _MIN_DERIVED_GAIN * self.cost:
                derive = None
                continue
            blend = Blend.fit(trained + extra, validation)
            useful = self._trainer.data.comm.broadcast(partial(blend.useful, len(runs)))
            if len(useful) == len(runs):
                break
            runs = [runs[number] for number in useful]
        share = dict(zip([*map(id, runs), *derived], blend.shares.tolist(), strict=True))
        candidates = [
            Candidate(run.member.name, self._score(run), share.get(id(run), 0), run.history)
            for run in [*self.kept, *self.rejected]
        ]
        candidates += [Candidate(name, scores[name], share.get(name, 0), []) for name in scores]
        return Selection(members, [*outputs, *derived.values()], blend, candidates)

    def left_out(self) -> list[tuple[str, str]]:
        """An entry for a result's `left_out`, if the deadline made a difference."""
        names = ", ".join(dict.fromkeys(self._unfinished))
        return [(names, "the time limit cut their training short, or left none")] if names else []

    def _score(self, run: TrainingRun) -> float:
        validation = self._trainer.validation
        return validation.evaluate(validation.select(run.outputs)).score

    def _gain(self, others: list[Matrix], added: list[Matrix]) -> float:
        return 1 - self._loss(others + added) / max(self._loss(others), 1e-9) if others else 1

    def _loss(self, held_out: Sequence[Matrix]) -> float:
        validation = self._trainer.validation
        return self._trainer.data.comm.broadcast(
            lambda: float(validation.losses(Blend.fit(held_out, validation)(held_out)).mean())
        )

    def _run(self, fit: Callable[[], TrainingRun]) -> TrainingRun:
        start = time.monotonic()
        self.kept.append(run := fit())
        self._slowest = max(self._slowest, time.monotonic() - start)
        if self._trainer.data.comm.any(self._deadline.is_late()):
            self._unfinished.append(run.member.name)
        return run
