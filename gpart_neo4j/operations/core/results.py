"""The base classes of results, which declare their fields, printed form and figures."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypedDict

from pydantic import (
    BaseModel,
    ConfigDict,
    PrivateAttr,
    SerializationInfo,
    field_serializer,
    with_config,
)
from pydantic.alias_generators import to_camel, to_snake

from gpart_neo4j.graph import Column
from gpart_neo4j.graph.entities import NODE_ID

if TYPE_CHECKING:
    import pandas as pd

    from gpart_neo4j.report.figures import Figure
    from gpart_neo4j.report.page import Page

FRAME_ATTRIBUTE = "gpart"
"""The entry in `NodeResult.nodes.attrs` from which `write` takes its default labels and key."""
_COUNTS = {"node_count": "nodes", "relationship_count": "relationships"}
_TIMES = {"pre_processing_millis": "read", "compute_millis": "compute", "write_millis": "write"}


spelt_twice = with_config(ConfigDict(alias_generator=to_camel, validate_by_name=True))
"""Gives a `TypedDict` in a result the spelling of Cypher too."""


class LeftOut(TypedDict):
    """An input, node or relationship that a run did not use, and the reason."""

    name: str
    reason: str


class Printed(Enum):
    """Marks a field, in `Annotated`, with how a terminal shows it. JSON has every field."""

    NEVER = auto()
    IF_ANY = auto()
    """Only if it is not zero."""
    AS_LINES = auto()
    """Each item on a line of its own, below the other fields."""
    AS_TABLE = auto()
    """Each item, which is a map, as a row of a table."""


@dataclass
class TextForm:
    """A result as a terminal shows it, from top to bottom."""

    fields: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """The time taken by each phase."""
    lines: list[Any] = field(default_factory=list)
    left_out: Sequence[LeftOut] = ()
    tables: list[Sequence[Sequence[Any]]] = field(default_factory=list)
    """Each is a list of rows, of which the first is its header."""


class Summary(BaseModel):
    """The base of every result. Dumped `by_alias`, its fields are spelt as in Cypher."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        frozen=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        validate_by_name=True,
    )
    _figures: Sequence["Figure"] = PrivateAttr(default=())

    @property
    def is_success(self) -> bool:
        """False for a check that has found a fault, so that its command exits with status 1."""
        return True

    def text_form(self) -> TextForm:
        """Arrange the fields for a terminal, as their `Printed` markers say."""
        values = self.model_dump(exclude_none=True)
        form = TextForm(left_out=values.pop("left_out", ()))
        for key, value in values.items():
            markers = type(self).model_fields[key].metadata
            if key in _TIMES:
                form.seconds[_TIMES[key]] = value / 1000
            elif Printed.AS_LINES in markers:
                form.lines += value
            elif Printed.AS_TABLE in markers:
                form.tables += [[[*value[0]], *([*row.values()] for row in value)]] if value else []
            elif Printed.NEVER not in markers and (value or Printed.IF_ANY not in markers):
                form.fields[key] = value
        return form

    def to_html(self) -> str:
        """Render a self-contained HTML page. It has all figures only if `report` made the call."""
        return self._page().document()

    def _repr_html_(self) -> str:
        return self._page().fragment()

    def _title(self) -> str:
        return to_snake(type(self).__name__.removesuffix("Result")).replace("_", " ").capitalize()

    def _headlines(self) -> Iterator[tuple[str, Any]]:
        """The labels and numbers at the top of the page."""
        return ((_COUNTS[key], value) for key, value in self if key in _COUNTS)

    def _field_figures(self) -> "Iterator[Figure]":
        """The figures that can be drawn from the fields alone."""
        return iter(())

    def _settings(self) -> Mapping[str, Any]:
        """The configuration keys that the HTML page lists."""
        return {}

    def _page(self) -> "Page":
        from gpart_neo4j.report.page import Page

        form = self.text_form()
        time = [("in all", f"{sum(form.seconds.values()):,.1f} s")] if form.seconds else []
        return Page(
            title=self._title(),
            headlines=[*self._headlines(), *time],
            figures=[*self._field_figures(), *self._figures],
            fields=self.model_dump(),
            left_out=[(each["name"], each["reason"]) for each in form.left_out],
            configuration=self._settings(),
        )


class Result(Summary):
    """The fields of every operation that reads a graph."""

    node_count: int
    """The number of selected nodes."""
    relationship_count: int
    """The number of selected relationships."""
    node_properties_written: int = 0
    """The number of property values written."""
    node_properties_unchanged: Annotated[int, Printed.IF_ANY] = 0
    """How many of those values the nodes held already, so that they were not stored again."""
    nodes_missed: Annotated[int, Printed.IF_ANY] = 0
    """The number of nodes that got no value because they were deleted during the run."""
    nodes_edited: Annotated[int, Printed.IF_ANY] = 0
    """The number of nodes that kept a value which someone else had set."""
    left_out: list[LeftOut] = []  # pydantic copies a default.
    """The inputs, nodes and relationships that were not used, each with a name and a reason."""
    pre_processing_millis: int
    """The time taken to read the graph, in milliseconds."""
    compute_millis: int
    """The time taken to compute, in milliseconds."""
    write_millis: int = 0
    """The time taken to write, in milliseconds."""
    device: str
    """The device that did the computing, such as cpu or cuda:0."""
    configuration: Annotated[dict[str, Any], Printed.NEVER]
    """The run's keys, with the defaults filled in. Passing them again repeats the run."""

    def _settings(self) -> Mapping[str, Any]:
        return self.configuration

    @field_serializer("configuration")
    def _respell(self, keys: dict[str, Any], info: SerializationInfo) -> dict[str, Any]:
        return {to_camel(key): value for key, value in keys.items()} if info.by_alias else keys


class LinkChanges(Summary):
    """The fields of an operation that can write relationships."""

    relationships_written: Annotated[int, Printed.IF_ANY] = 0
    """The number of links that were written as relationships."""
    relationships_removed: Annotated[int, Printed.IF_ANY] = 0
    """The number of an earlier run's relationships that were removed or replaced."""
    relationships_missed: Annotated[int, Printed.IF_ANY] = 0
    """The number of links that were not written because an end was deleted during the run."""
    relationships_edited: Annotated[int, Printed.IF_ANY] = 0
    """The number of relationships that stayed because someone else had added or edited them."""


class RowResult(Result):
    """A result that also has a table of answers."""

    node_columns: ClassVar[Mapping[str, str]]
    """For each column of a stream that names a node, the column that holds its internal id."""
    _columns: Mapping[str, Column] = {}

    @property
    @abstractmethod
    def table(self) -> "pd.DataFrame":
        """The answers, as `--output` writes them."""


class LinkResult(LinkChanges, RowResult):
    """A result that also has a row for each link that it proposes."""

    node_columns: ClassVar[Mapping[str, str]] = {"source": "source", "target": "target"}

    @cached_property
    def links(self) -> "pd.DataFrame":
        """A row per link: its ends' keys, or element ids where they have none, and its values."""
        import pandas as pd

        return pd.DataFrame(self._columns)

    @property
    def table(self) -> "pd.DataFrame":
        return self.links


class NodeResult(RowResult):
    """A result that also has an answer for each node."""

    node_columns: ClassVar[Mapping[str, str]] = {NODE_ID: "id"}

    @property
    def table(self) -> "pd.DataFrame":
        return self.nodes

    @cached_property
    def nodes(self) -> "pd.DataFrame":
        """A row per node: its key, or `nodeId` where it has none, and then its answer."""
        import pandas as pd

        frame, keys = pd.DataFrame(self._columns), self.configuration
        frame.attrs[FRAME_ATTRIBUTE] = {
            "node_labels": keys.get("target_node_labels") or keys.get("node_labels"),
            "key_property": keys.get("key_property"),
            # Otherwise nodes that the run never saw may have the same keys.
            "is_whole_selection": not (keys.get("node_query") or keys.get("keys")),
        }
        return frame
