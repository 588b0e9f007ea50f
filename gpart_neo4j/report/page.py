"""Rendering a result's fields and figures as HTML. Every value is escaped."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gpart_neo4j.report.figures import Figure


@dataclass(frozen=True)
class Page:
    """What a result's page shows, from top to bottom."""

    title: str
    headlines: Sequence[tuple[str, Any]]
    """A label and a number for each."""
    figures: Sequence[Figure]
    left_out: Sequence[tuple[str, str]]
    """A name and a reason for each. One name may have several reasons."""
    fields: Mapping[str, Any]
    """The result's fields. The page lists the scalar ones."""
    configuration: Mapping[str, Any]

    def document(self) -> str:
        """A complete HTML page."""
        return self._render("page.html")

    def fragment(self) -> str:
        """An element for a notebook's cell. Its styles apply to nothing outside it."""
        return self._render("result.html")

    def _render(self, template: str) -> str:
        reasons = defaultdict(list)
        for name, reason in self.left_out:
            reasons[name].append(reason)
        plain = {k: v for k, v in self.fields.items() if not isinstance(v, list | dict | None)}
        return (
            _templates().get_template(template).render(vars(self), fields=plain, left_out=reasons)
        )


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() or value >= 1000 else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("gpart_neo4j.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": _text, "kind": lambda figure: type(figure).__name__.lower()}
    return templates
