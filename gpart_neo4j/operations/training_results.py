"""The fields of every result that trains a node model."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from gpart_neo4j.operations import replacement
from gpart_neo4j.operations.answers import AnswerResult
from gpart_neo4j.operations.core.results import Printed, TextForm, spelt_twice

_PRINTED_INPUTS = 5
_ROWS = {"baseline_average_precision": "average precision by chance"}


@spelt_twice
class Candidate(TypedDict):
    name: str
    validation_score: float
    weight: float


@spelt_twice
class Importance(TypedDict):
    name: str
    kind: str
    importance: float
    loss_increase: float
    group_size: int


@spelt_twice
class Epoch(TypedDict):
    candidate: int
    epoch: int
    loss: float
    validation_loss: float
    validation_score: float


class TrainingResult(AnswerResult):
    """What a model learnt from, and how well."""

    feature_properties: list[str]
    """The properties that were learnt from."""
    relationship_properties: list[str]
    """The relationship properties that were learnt from."""
    relationship_types: list[str]
    """The relationship types that were learnt from."""
    metric: str
    """The validation metric that selected the epochs and any decision thresholds."""
    metrics: Annotated[Mapping[str, Mapping[str, Any]], Printed.NEVER]
    """The scores on train, validation and test, beside those of a constant answer."""
    candidates: Annotated[list[Candidate], Printed.NEVER]
    """Each network or propagation method, with its validation score and weight in the answer."""
    importance: Annotated[list[Importance], Printed.NEVER]
    """The properties and relationship types, by what the validation score loses without each."""
    history: Annotated[list[Epoch], Printed.NEVER]
    """The losses during each candidate's training."""
    model_name: str | None = None
    """The name that the model was saved under."""
    replaced_model: Annotated[replacement.ReplacedModel | None, Printed.NEVER] = None
    """The scores of the model that was replaced and of the new one, on the same nodes."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if used := [f"{c['name']} ({c['weight']:.0%})" for c in self.candidates if c["weight"]]:
            form.fields["made_of"] = used
        if self.replaced_model:
            form.lines.append(self.replaced_model["note"])
        if ranked := [
            f"{e['name']} ({e['importance']:.3f})" for e in self.importance if e["importance"]
        ]:
            form.fields["most_important"] = ranked[:_PRINTED_INPUTS]
        splits = [dict(scores) for scores in self.metrics.values()]
        names = dict.fromkeys(name for scores in splits for name in scores if name != "per_class")
        rows = [
            [_ROWS.get(n, n.replace("_", " ")), *(scores.get(n, "") for scores in splits)]
            for n in names
        ]
        form.tables.append([["", *self.metrics], *rows])
        return form
