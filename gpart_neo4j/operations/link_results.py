"""What `predict-links` returns: its scores, and its links in the user's own names."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np

from gpart_neo4j.graph import Column, Mask
from gpart_neo4j.graph.outputs import Links
from gpart_neo4j.operations.core.results import LinkResult, Printed, TextForm, spelt_twice

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.links.links import Links as PredictedLinks
    from gpart_neo4j.report.figures import Figure

# Any change to the graph moves the last digits, and `sync` would then rewrite every link.
_DIGITS = 3


@spelt_twice
class Ranking(TypedDict):
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float


@spelt_twice
class LinkScores(Ranking):
    relationships: int
    popularity: Ranking


@spelt_twice
class Evidence(TypedDict):
    name: str
    validation_score: float


class PredictLinksResult(LinkResult):
    link_count: int
    """The number of links that were found."""
    target_relationship_types: Annotated[list[str], Printed.IF_ANY]
    """The relationship types that were predicted."""
    relationship_types: Annotated[list[str], Printed.NEVER]
    """The relationship types that served as evidence."""
    feature_properties: Annotated[list[str], Printed.IF_ANY]
    """The node properties that were learnt from."""
    metrics: Annotated[dict[str, LinkScores], Printed.NEVER]
    """The filtered MRR and Hits@k on validation and test, beside those of popularity alone. For a
    saved model, they are those of its training."""
    candidates: Annotated[list[Evidence], Printed.NEVER]
    """Each kind of evidence, with the validation MRR that it has alone."""
    model_name: str | None = None
    """The name of the model that was saved or applied."""
    is_trained: Annotated[bool, Printed.NEVER]
    """Whether this run trained the model. If not, it applied a saved one."""

    def text_form(self) -> TextForm:
        from gpart_neo4j.report import links

        form = super().text_form()
        if len(self.target_relationship_types) > links.MAX_ROWS:
            form.fields["target_relationship_types"] = len(self.target_relationship_types)
        if not self.is_trained:
            form.lines.append("Applied the saved model. To train anew, pass `replace_model`.")
        if self.metrics:
            form.tables.append([["", *self.metrics], *links.score_rows(self.metrics)])
        if self.link_count and self._columns:
            form.tables.append([[*self._columns], *links.likeliest(self._columns)])
        return form

    def _title(self) -> str:
        return "Predicted links"

    def _headlines(self) -> Iterator[tuple[str, Any]]:
        yield from super()._headlines()
        yield "links", self.link_count
        for name, scores in [*self.metrics.items()][-1:]:
            yield f"{name} MRR", f"{scores['mrr']:.3f}"

    def _field_figures(self) -> "Iterator[Figure]":
        from gpart_neo4j.report import links

        return links.from_training(self.metrics, self.candidates)


def as_output(found: "PredictedLinks", keys: Column, min_probability: float) -> Links:
    """The links that are likely enough, with their types and paths as text."""
    scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(found.probability.clip(1e-9), dtype=float)))
    probability = np.rint(found.probability * scale) / scale
    keep = probability >= min_probability
    properties = {
        "type": np.array(found.type_names, object)[found.type_code[keep]],
        "probability": probability[keep],
        "path": _paths(found, keys, keep),
    }
    return Links(found.source[keep], found.target[keep], properties)


def _paths(found: "PredictedLinks", keys: Column, keep: Mask) -> Column:
    """Spell each supporting path as `(ann)-[KNOWS]->(bob)<-[KNOWS]-(cat)`, or as "" for none."""
    nodes = np.array([f"({key})" for key in keys.tolist()], object)
    named = [f"[{name}]" if name else "" for name in found.type_names]
    arrows = np.array([[f"<-{name}-", f"-{name}->"] for name in named], object)
    steps, types, forward = found.path_nodes[keep], found.path_types[keep], found.path_forward[keep]
    text = np.where(steps[:, 0] >= 0, nodes[found.source[keep]], "")
    for step in range(steps.shape[1]):
        on = steps[:, step] >= 0
        text[on] += arrows[types[on, step], forward[on, step].astype(int)] + nodes[steps[on, step]]
    return text
