"""A report's figures for the training of any node model."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpart_neo4j.report.figures import Axis, Figure, Line, Lines, Table

_MAX_CURVES = 6


def scores(sets: Mapping[str, Mapping[str, Any]], labels: Mapping[str, str]) -> Figure:
    """A row for each score in `labels` that the sets have."""
    return Table(
        "Scores",
        "Every choice was made on validation, so only a test score is free of bias.",
        ["", *sets],
        [
            [label, *(own.get(key, "") for own in sets.values())]
            for key, label in {"node_count": "nodes", **labels}.items()
            if key in sets["train"]
        ],
    )


def loss_curves(candidates: Sequence[Mapping[str, Any]], history: Sequence[Any]) -> Figure:
    trained = sorted({row["candidate"] for row in history}, key=lambda i: -candidates[i]["weight"])
    lines = {
        f"{number + 1}. {candidates[number]['name']} ({candidates[number]['weight']:.0%})": Line(
            *(
                [(row["epoch"], row[key]) for row in history if row["candidate"] == number]
                for key in ("validation_loss", "loss")
            )
        )
        for number in trained[:_MAX_CURVES]
    }
    epochs, losses = zip(*(p for line in lines.values() for p in (*line[0], *line[1])), strict=True)
    note = "Validation is solid and training dashed. In brackets, the share of the answer."
    return Lines("Loss curves", note, Axis("epoch", max(epochs)), Axis("loss", max(losses)), lines)
