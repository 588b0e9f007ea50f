"""Tells what a model's validation scores lose without some inputs from what is mere chance."""

from typing import NamedTuple

from gpart_neo4j.graph import Floats, Matrix
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.validation import Validation

_MIN_DROP, _LARGE_DROP = 0.02, 0.1
_NEGLIGIBLE_RISE, _MIN_RISE = 0.001, 0.03


class Effect(NamedTuple):
    """What becomes of the validation scores without a group of inputs."""

    is_harmful: bool
    """Whether the model's answers get clearly worse."""
    score_drop: float
    """0 where it may well be chance."""
    loss_rise: float
    """These two are after calibrating again. A gap that training never met shifts all the outputs,
    which harms the answers but says nothing about the information that was lost."""


class _Scores(NamedTuple):
    losses: Floats
    score: float

    def fall_from(self, full: "_Scores") -> Effect:
        rise, drop = self.losses - full.losses, full.score - self.score
        is_sure = bool(drop > _LARGE_DROP or rise.mean() > 2 * rise.std() / len(rise) ** 0.5)
        is_large = bool(drop > _MIN_DROP or rise.mean() > _MIN_RISE)
        return Effect(is_sure and is_large, is_sure * max(drop, 0.0), max(float(rise.mean()), 0.0))


class Baseline:
    """The scores of the validation nodes' outputs with all the inputs."""

    def __init__(self, outputs: Matrix, validation: Validation) -> None:
        self._validation, self._mean = validation, outputs.mean(axis=0)
        self._raw, self._calibrated = self._scores(outputs), self._scores(self._calibrate(outputs))

    def compare(self, outputs: Matrix) -> Effect:
        raw = self._scores(outputs).fall_from(self._raw)
        if raw.loss_rise < _NEGLIGIBLE_RISE:
            return raw
        calibrated = self._scores(self._calibrate(outputs)).fall_from(self._calibrated)
        return calibrated._replace(is_harmful=raw.is_harmful)

    def _calibrate(self, outputs: Matrix) -> Matrix:
        centred = [outputs - outputs.mean(axis=0) + self._mean]
        return Blend.fit(centred, self._validation)(centred)

    def _scores(self, outputs: Matrix) -> _Scores:
        return _Scores(self._validation.losses(outputs), self._validation.evaluate(outputs).score)
