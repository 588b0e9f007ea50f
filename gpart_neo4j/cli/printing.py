"""Results on standard output, for people or as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import click
from pydantic_core import to_json

from gpart_neo4j.errors import respell
from gpart_neo4j.operations.core.summary import Summary

_ONLY_IN_JSON = {"configuration", "history"}
_ONE_PER_LINE = ("results", "shards", "differences")
_ONLY_IF_ANY = ("nodes_missed", "nodes_edited")
_MAX_NUMBERS = 16


def flag(key: str) -> str:
    """A key as the command line spells it."""
    return f"--{key.replace('_', '-')}"


def print_json(value: Any) -> None:
    click.echo(to_json(value, indent=2, by_alias=True, inf_nan_mode="null"))


def print_summary(result: Summary, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    fields = result.model_dump(exclude=_ONLY_IN_JSON, exclude_none=True)
    if fields.get("part_weights") == fields.get("part_sizes"):
        fields.pop("part_weights", None)
    fields = {key: value for key, value in fields.items() if value or key not in _ONLY_IF_ANY}
    left_out = fields.pop("left_out", ())
    metrics = fields.pop("metrics", None)
    if candidates := fields.pop("candidates", None):
        fields["made of"] = [f"{c['name']} ({c['weight']:.2f})" for c in candidates if c["weight"]]
    lines = [line for key in _ONE_PER_LINE for line in fields.pop(key, ())]
    times = [
        f"{label} {fields.pop(key) / 1000:.2f} s"
        for label, key in [
            ("read", "pre_processing_millis"),
            ("compute", "compute_millis"),
            ("write", "write_millis"),
        ]
        if key in fields
    ]
    if times:
        fields["time"] = ", ".join(times)
    print_table([[key.replace("_", " "), _shortened(value)] for key, value in fields.items()])
    for line in lines:
        click.echo(_text(line))
    if left_out:
        click.echo("\nLeft out:")
        print_table([["", each["name"], respell(each["reason"], flag)] for each in left_out])
    if metrics:
        click.echo()
        _print_metrics(metrics)


def _print_metrics(metrics: Mapping[str, Mapping[str, Any]]) -> None:
    names = [name for scores in metrics.values() for name, v in scores.items() if _is_number(v)]
    rows = [
        [name.replace("_", " "), *(scores.get(name, "") for scores in metrics.values())]
        for name in dict.fromkeys(names)
    ]
    print_table([["", *metrics], *rows])


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    cells = [[_text(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _shortened(value: Any) -> Any:
    """A list of numbers may have thousands. One of names is shown whole, as any may matter."""
    if isinstance(value, list) and len(value) > _MAX_NUMBERS and all(map(_is_number, value)):
        return f"{_text(value[:_MAX_NUMBERS])} and {len(value) - _MAX_NUMBERS:,} more"
    return value


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return (" " if all(map(_is_number, value)) else ", ").join(map(_text, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_text(key)}: {_text(item)}" for key, item in value.items()) + "}"
    if _is_number(value):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.4f}"
    text = str(value)
    # A name from the database must not be able to drive the terminal.
    return text if text.isprintable() else repr(text)
