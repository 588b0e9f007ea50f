"""`write`: store a DataFrame's columns as node properties. Only Python has this operation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, field_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import PythonOnly
from gpart_neo4j.operations.config.common import Name, NamesOrAll, PropertyName, ThreadKeys
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import FRAME_ATTRIBUTE, LeftOut, Summary
from gpart_neo4j.stores.request import NodeSelection, Request
from gpart_neo4j.stores.results import Destination


class WriteConfig(ThreadKeys):
    """Write columns of your own DataFrame to the nodes that its rows name."""

    frame: PythonOnly[Any] = Field(kw_only=False)
    """A DataFrame with a row per node. A column or the index holds the node's key or its nodeId."""
    properties: Annotated[Mapping[Name, Name] | Sequence[Name], Field(min_length=1)]
    """The columns to write, or a map from each column to the node property that receives it."""
    node_labels: NamesOrAll = None
    """Writes only to nodes that have one of these labels. It is needed if several labels have
    the key."""
    key_property: PropertyName = None
    """Matches rows to nodes by this property. By default, any property that has a uniqueness
    constraint is used."""
    overwrite: bool = False
    """Also replaces values that this method did not write, or that someone has edited since."""

    @field_validator("properties", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        """Also accept a single name, or an index such as `frame.columns`."""
        return [given] if isinstance(given, str) else getattr(given, "tolist", lambda: given)()


class WriteResult(Summary):
    key_properties: list[str]
    """The columns by which rows were matched to nodes."""
    node_labels: list[str]
    """The labels of the matched nodes."""
    node_count: int
    """The number of nodes that the rows matched."""
    node_properties_written: int
    """The number of property values written."""
    node_properties_unchanged: int
    """How many of those values the nodes held already, so that they were not stored again."""
    nodes_missed: int
    """The number of rows that matched no node, or whose node was deleted during the write."""
    nodes_edited: int
    """The number of nodes that kept a value which someone else had set."""
    left_out: list[LeftOut]
    """The rows and values that were not written, each with a name and a reason."""
    write_millis: int
    """The time taken, in milliseconds."""


def write(context: Context, config: WriteConfig) -> WriteResult:
    import pandas as pd

    from gpart_neo4j.stores.neo4j.write.frame_writer import write_frame

    watch, connection = Stopwatch(), context.database("write").connection
    frame = config.frame.to_frame() if isinstance(config.frame, pd.Series) else config.frame
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"`frame` must be a pandas DataFrame, and not a {type(frame).__name__}.")
    # The nodes of a result say how they were selected, which tells equal keys apart.
    noted = frame.attrs.get(FRAME_ATTRIBUTE, {})
    selection = {key: noted.get(key) for key in ("node_labels", "key_property")}
    unset = {k: v for k, v in selection.items() if k not in config.model_fields_set}
    config = config.model_copy(update=unset)
    is_from_result = noted.get("is_whole_selection", False) and unset == selection
    request = Request(
        NodeSelection(tuple(sorted(set(config.node_labels or ())))),
        key_property=config.key_property,
        threads=config.concurrency,
    )
    destination = Destination(WRITE.name, _property_of_each_column(config), config.overwrite)
    recorded = config.model_dump(mode="json", by_alias=True)
    done = write_frame(connection, frame, request, destination, recorded, is_from_result)

    left_out = [
        LeftOut(
            name=name, reason=f"{count:,} rows have no value, so their nodes keep what they had"
        )
        for name, count in done.missing_values.items()
        if count
    ]
    if unmatched := len(frame) - done.matched_rows:
        reason = f"they name no node, such as the one with {done.unmatched_example}"
        left_out.append(LeftOut(name=f"{unmatched:,} rows", reason=reason))
    return WriteResult(
        key_properties=[*done.key_names],
        node_labels=[*done.labels],
        node_count=done.matched_rows,
        node_properties_written=done.counts.properties,
        node_properties_unchanged=done.counts.unchanged,
        nodes_missed=unmatched + done.counts.missed_nodes,
        nodes_edited=done.counts.edited_nodes,
        left_out=left_out,
        write_millis=watch.lap(),
    )


def _property_of_each_column(config: WriteConfig) -> dict[str, str]:
    given = config.properties
    properties = dict(given) if isinstance(given, Mapping) else {name: name for name in given}
    if len(set(properties.values())) < len(properties):
        raise UsageError("`properties` sends two columns to the same property.")
    return properties


WRITE = Operation("write", WriteConfig, write, needs_database=True, argument="frame")
