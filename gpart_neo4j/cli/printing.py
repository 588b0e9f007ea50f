"""Printing results on standard output, as tables or as JSON."""

from collections.abc import Sequence
from typing import Any

import click
from pydantic_core import to_json

from gpart_neo4j.errors import respell
from gpart_neo4j.operations.core.results import Summary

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
    form = result.text_form()
    rows = [[key.replace("_", " "), _shortened(value)] for key, value in form.fields.items()]
    if form.seconds:
        rows.append(["time", ", ".join(f"{phase} {s:.2f} s" for phase, s in form.seconds.items())])
    print_table(rows)
    for line in form.lines:
        click.echo(respell(_text(line), flag))
    if form.left_out:
        click.echo("\nLeft out:")
        print_table([["", each["name"], respell(each["reason"], flag)] for each in form.left_out])
    for table in form.tables:
        click.echo()
        print_table(table)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    cells = [[_text(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _shortened(value: Any) -> Any:
    """Truncate a long list of numbers. A list of names is shown whole, as any may matter."""
    if isinstance(value, list) and len(value) > _MAX_NUMBERS and all(map(_is_number, value)):
        return f"{_text(value[:_MAX_NUMBERS])} and {len(value) - _MAX_NUMBERS:,} more"
    return value


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return (" " if all(map(_is_number, value)) else ", ").join(map(_text, value))
    if isinstance(value, dict):
        entries = {key: "none" if item == [] else item for key, item in value.items()}
        return "{" + ", ".join(f"{_text(k)}: {_text(item)}" for k, item in entries.items()) + "}"
    if _is_number(value):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.4f}"
    text = str(value)
    # A name from the database must not be able to drive the terminal.
    return text if text.isprintable() else repr(text)
