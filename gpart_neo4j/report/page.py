"""From a result's fields and figures to HTML. Every value is escaped."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gpart_neo4j.report import classifiers, cuts
from gpart_neo4j.report.figures import Figure

_HEADLINES = {
    "node_count": "nodes",
    "relationship_count": "relationships",
    "edge_cut": "edge cut",
    "cut_fraction": "of all weight is cut",
    "imbalance": "imbalance",
}
_SHARES = ("cut_fraction", "imbalance")


def document(title: str, fields: Mapping[str, Any], figures: Sequence[Figure]) -> str:
    return _render("page.html", title, fields, figures)


def fragment(title: str, fields: Mapping[str, Any], figures: Sequence[Figure]) -> str:
    """Its styles apply to nothing outside it."""
    return _render("result.html", title, fields, figures)


def _render(name: str, title: str, fields: Mapping[str, Any], figures: Sequence[Figure]) -> str:
    own = [*cuts.from_fields(fields), *classifiers.from_fields(fields)]
    plain = {k: v for k, v in fields.items() if v is not None and not isinstance(v, list | dict)}
    return (
        _templates()
        .get_template(name)
        .render(
            title=title,
            headlines=[*_headlines(fields)],
            figures=[*own, *figures],
            fields=plain,
            left_out=_reasons(fields.get("left_out", ())),
            configuration=fields.get("configuration", {}),
        )
    )


def _reasons(left_out: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """By name, since one property may have a reason for each of several labels."""
    reasons = defaultdict(list)
    for each in left_out:
        reasons[each["name"]].append(each["reason"])
    return reasons


def _headlines(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, label in _HEADLINES.items():
        if key in fields:
            yield label, f"{fields[key]:.1%}" if key in _SHARES else fields[key]
    yield from classifiers.headlines(fields)
    if times := [value for key, value in fields.items() if key.endswith("_millis")]:
        yield "in all", f"{sum(times) / 1000:,.1f} s"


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
