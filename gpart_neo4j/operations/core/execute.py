"""The steps that operations share: read the graph, compute, write the outputs, and report."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Integers, columns
from gpart_neo4j.graph.outputs import Links, ModelFile, Outputs
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.results import LeftOut, NodeResult, Result, RowResult
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.background import alongside, result_of
from gpart_neo4j.stores.base import Snapshot
from gpart_neo4j.stores.reader import materialize, with_keys
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import Destination, ExistingValues, RunMetadata, WriteCounts

if TYPE_CHECKING:
    from gpart_neo4j.report.figures import Figure

_READING, _COMPUTING = 0.06, 0.9
"""Their shares of the progress bar. Writing has the rest."""

Existing = Mapping[str, ExistingValues]
"""The current values of each property that the run will write, by output column."""


@dataclass(frozen=True)
class Outcome:
    """What a computation returns: the outputs to store, and the data for its result."""

    fields: Mapping[str, Any]
    """The result's own fields. `execute` fills in those that every result has."""
    outputs: Outputs = field(default_factory=Outputs)
    device: str = "cpu"
    resolved: Mapping[str, Any] = field(default_factory=dict)
    """The configuration keys that the run filled in, such as the device that `auto` chose."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Statistics to store with the result, from which `sync` tells how much the graph changed."""
    figures: Callable[[Mapping[str, Column]], Iterable["Figure"]] = lambda rows: ()
    """Draws a report's figures, given the columns of `NodeResult.nodes`."""
    left_out: Sequence[LeftOut] = ()


Compute = Callable[[LocalGraph, Existing], Outcome]
"""An operation's algorithm. It does not touch the store."""


class Stopwatch:
    """Times the consecutive phases of a run."""

    def __init__(self) -> None:
        self._last = time.perf_counter()

    def lap(self) -> int:
        """The milliseconds since the last lap."""
        previous, self._last = self._last, time.perf_counter()
        return round(1000 * (self._last - previous))


@progress.share()
def execute[ResultT: Result](
    context: Context,
    config: Config,
    result_type: type[ResultT],
    compute: Compute,
    request: Request,
    destination: Destination | None = None,
) -> ResultT:
    """Read the graph, compute, write the outputs, and return the result.

    With no `destination`, no node property is written. Where the neighbourhoods of some nodes prove
    too little to compute from, it starts again and reads more.
    """
    started = Stopwatch()
    while True:
        try:
            return _attempt(
                context, config, result_type, compute, request, destination, copy(started)
            )
        except InconclusiveError as doubt:
            request = request.widened(doubt)


def _attempt[ResultT: Result](
    context: Context,
    config: Config,
    result_type: type[ResultT],
    compute: Compute,
    request: Request,
    destination: Destination | None,
    watch: Stopwatch,
) -> ResultT:
    identify = context.identify if issubclass(result_type, NodeResult) else None
    with context.store.open(request, destination) as snapshot:
        reader = snapshot.reader
        with progress.share(_READING / 2), progress.stage("Reading nodes"):
            nodes = reader.nodes()
            nodes = with_keys(reader, nodes) if request.names_all_nodes else nodes
        writer = snapshot.open_writer(nodes) if snapshot.open_writer else None
        inspection = Future[Existing]()

        def inspect_and_identify() -> dict[str, Column]:
            inspection.set_result(writer.inspect() if writer else {})
            if writer:
                writer.identify_nodes()
            targets = slice(None) if nodes.targets is None else nodes.targets
            is_by_key = identify == "keys"
            return reader.identifiers(targets) if is_by_key else {"id": reader.ids[targets]}

        with alongside(inspect_and_identify, in_thread=context.comm.size == 1) as names:
            with progress.share(_READING / 2), progress.stage("Reading relationships"):
                graph = materialize(reader, nodes)
                snapshot.require_unchanged()
                # Before the computation, so that a write that cannot be made is refused early.
                existing = result_of(inspection)
            reading = watch.lap()
            with progress.share(_COMPUTING), progress.stage("Computing"):
                outcome = compute(graph, existing)
        computing = watch.lap()

        resolved = config.model_copy(update=outcome.resolved)
        metadata = RunMetadata(resolved.model_dump(mode="json", by_alias=True), outcome.facts)
        written = writer.write(outcome.outputs, metadata) if writer else WriteCounts()
    # Last, so that a run whose write failed can simply be repeated.
    save_model(context, outcome.outputs.model)
    node_count, relationship_count = graph.totals()
    result = result_type(
        node_count=node_count,
        relationship_count=relationship_count,
        node_properties_written=written.properties,
        node_properties_unchanged=written.unchanged,
        nodes_missed=written.missed_nodes,
        nodes_edited=written.edited_nodes,
        **_link_fields(written, destination),
        left_out=[
            *left_out_by(snapshot, request, relationship_count),
            *outcome.left_out,
            *(LeftOut(name=name, reason=reason) for name, reason in written.left_out),
        ],
        pre_processing_millis=reading,
        compute_millis=computing,
        write_millis=watch.lap() if destination else 0,
        device=outcome.device,
        configuration=resolved.model_dump(mode="json"),
        **outcome.fields,
    )
    rows = _rows(graph, names.result(), outcome.outputs.node_properties) if identify else {}
    if (links := outcome.outputs.links) and issubclass(result_type, RowResult):
        rows = _link_rows(graph, links, reader.ids if context.identify == "ids" else None)
    if isinstance(result, RowResult):
        result._columns = rows
    if context.reports:
        result._figures = list(outcome.figures(rows))
    return result


def save_model(context: Context, model: ModelFile | None) -> None:
    """Save a model under its name, if it has one."""
    if model and (name := model.name):
        catalog = context.store.models
        context.comm.broadcast(lambda: catalog.save(name, model.content, model.replace))


def left_out_by(snapshot: Snapshot, request: Request, relationship_count: int) -> Iterator[LeftOut]:
    """What the store and the selection leave out."""
    for name, reason in snapshot.left_out.items():
        yield LeftOut(name=name, reason=reason)
    for name in request.excluded_types:
        yield LeftOut(name=name, reason="this relationship type was excluded")
    if not relationship_count:
        yield LeftOut(
            name="relationships",
            reason="no selected relationship has both of its ends among the selected nodes",
        )


def _link_fields(written: WriteCounts, destination: Destination | None) -> dict[str, int]:
    """The fields of `LinkChanges`. Only `sync` does not count what was there already."""
    if not (destination and destination.relationship_type):
        return {}
    links = written.links
    return {
        "relationships_written": links.created + links.unchanged * (destination.writes == "all"),
        "relationships_removed": links.removed,
        "relationships_missed": links.missed,
        "relationships_edited": links.edited,
    }


def _link_rows(graph: LocalGraph, links: Links, ids: Integers | None) -> dict[str, Column]:
    """The links, with their ends named by `ids` or else by key."""
    names = graph.node_keys if ids is None else ids
    ends = {"source": links.source, "target": links.target}
    rows = {name: names[nodes] for name, nodes in ends.items()}
    for name, own in links.properties.items():
        rows[name] = np.where(own == "", np.array(None), own) if own.dtype == object else own
    if ids is None and len(np.unique(columns.digests(names))) < len(names):
        # Nodes of two labels have the same key.
        labels = np.full(graph.num_nodes, "", object)
        for label, has in sorted(graph.labels.items()):
            labels[has] += f":{label}"
        rows |= {f"{name}Labels": labels[nodes] for name, nodes in ends.items()}
    return rows


def _rows(
    graph: LocalGraph, keys: Mapping[str, Column], answer: Mapping[str, Column]
) -> dict[str, Column]:
    """Gather the keys and answers of all ranks. A rank may have no node with some key."""
    names = dict.fromkeys(name for own in graph.comm.all_gather([*keys]) for name in own)
    missing = np.broadcast_to(np.array(None), int(graph.target_mask.sum()))
    # A key may be named like a column of the answer.
    named = {f"{name}Key" if name in answer else name: keys.get(name, missing) for name in names}
    order = slice(None) if graph.key_order is None else graph.key_order
    return {name: graph.gather_targets(own)[order] for name, own in {**named, **answer}.items()}
