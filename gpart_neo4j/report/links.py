"""A report's figures for predicted links."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column
from gpart_neo4j.report.figures import Bar, Bars, Figure, Table

MAX_ROWS = 10
_BINS = 10
_METRICS = {"mrr": "MRR", "hits_at_1": "Hits@1", "hits_at_3": "Hits@3", "hits_at_10": "Hits@10"}


def score_rows(sets: Mapping[str, Mapping[str, Any]]) -> list[list[Any]]:
    """A row for each metric, and one for popularity's, with a column for each split."""
    splits = sets.values()
    rows = [["relationships", *(own["relationships"] for own in splits)]]
    for key, label in _METRICS.items():
        rows.append([label, *(own[key] for own in splits)])
        rows.append([f"{label} of popularity", *(own["popularity"][key] for own in splits)])
    return rows


def likeliest(links: Mapping[str, Column]) -> list[list[Any]]:
    """The rows of the links with the highest probabilities."""
    best = np.argsort(-links["probability"], kind="stable")[:MAX_ROWS]
    rows = zip(*(column[best].tolist() for column in links.values()), strict=True)
    return [[_cell(value) for value in row] for row in rows]


def from_training(
    sets: Mapping[str, Mapping[str, Any]], candidates: Sequence[Mapping[str, Any]]
) -> Iterator[Figure]:
    """The scores on each split, and those of each kind of evidence."""
    if sets:
        yield Table(
            "Scores",
            "Each held-out relationship is ranked among all candidates that are not known to be "
            "true. Every choice was made on validation, so only a test score is free of bias.",
            ["", *sets],
            score_rows(sets),
        )
    if scores := {each["name"]: each["validation_score"] for each in candidates}:
        bars = [Bar(name, score, f"{score:.3f}") for name, score in scores.items()]
        yield Bars("Evidence", "The validation MRR of each kind alone.", bars, 1)


def from_links(links: Mapping[str, Column]) -> Iterator[Figure]:
    """The likeliest links, how sure the others are, and their types."""
    if not len(probability := links.get("probability", ())):
        return
    note = "A path shows relationships that exist, and that speak for the link."
    yield Table("Likeliest links", note, [*links], likeliest(links))
    counts, edges = np.histogram(probability, _BINS, (0, 1))
    ranges = [f"{low:.0%} to {low + 1 / _BINS:.0%}" for low in edges[:-1]]
    yield _counts(
        "Probabilities",
        "How many links are how likely.",
        dict(zip(ranges, counts.tolist(), strict=True)),
    )
    if len(types := Counter(links["type"].tolist())) > 1:
        note = "The types with the most links."
        yield _counts("Predicted types", note, dict(types.most_common(MAX_ROWS)))


def _cell(value: Any) -> Any:
    """A key that is an integer is a name, so it gets no separators."""
    return "" if value is None else value if isinstance(value, float) else str(value)


def _counts(title: str, note: str, counts: Mapping[str, int]) -> Bars:
    bars = [Bar(name, count, f"{count:,}") for name, count in counts.items()]
    return Bars(title, note, bars, max(counts.values()))
