"""The interface between operations and stores: `Store`, `Snapshot` and `Writer`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import SelectedGraph
from gpart_neo4j.graph.outputs import Outputs
from gpart_neo4j.stores.models import ModelCatalog
from gpart_neo4j.stores.reader import Reader
from gpart_neo4j.stores.request import NodeSelection, Request, Size
from gpart_neo4j.stores.results import (
    Destination,
    ExistingValues,
    RunMetadata,
    StoredResult,
    WriteCounts,
)


class Writer(Protocol):
    """Writes one run's outputs to its target nodes."""

    def inspect(self) -> dict[str, ExistingValues]:
        """Read what the nodes hold now, by output column. Refuses a write that cannot be made."""

    def identify_nodes(self) -> None:
        """Read and hash ahead of time what `write` will record of the nodes."""

    def write(self, outputs: Outputs, metadata: RunMetadata) -> WriteCounts:
        """Store the outputs that the destination names. `inspect` must have been called."""


@dataclass(frozen=True)
class Snapshot:
    """One run's open session on a store. Node ids stay valid until it is closed."""

    reader: Reader
    open_writer: Callable[[SelectedGraph], Writer] | None = None
    """If there is a destination, makes its writer from what `reader.nodes` returned."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """What the store holds that is no part of its graph, by name, with the reason."""
    require_unchanged: Callable[[], None] = lambda: None
    """Collective. Raises if another run has written relationships among those that were read."""


class Store(Protocol):
    """A place that holds a graph, with the models and results that belong to it."""

    runs_cypher: bool

    def has_labels(self, comm: Communicator) -> bool:
        """Collective. Whether nodes can be selected by label."""

    @property
    def models(self) -> ModelCatalog: ...

    def members(self) -> Sequence["Store"]:
        """One store for each graph. Only a store of several folders has more than one."""

    def open(
        self, request: Request, destination: Destination | None = None
    ) -> AbstractContextManager[Snapshot]:
        """Check the request and the destination, and find the selected nodes."""

    def measure(self, request: Request) -> Size:
        """Estimate the size of the selected graph without reading it."""

    def results(self, name: str | None = None, check: bool = False) -> list[StoredResult]:
        """List the results in the property `name`, or in all properties, oldest first.

        With `check`, the values are read too, which shows whether a result is stale.
        """

    def owners(self, name: str, nodes: NodeSelection) -> list[tuple[StoredResult, int]]:
        """The results that gpart computed in a property, with how many of `nodes` each one has."""

    def remove_result(self, name: str) -> int:
        """Remove a written property or type and its record, and count what was removed."""

    def close(self) -> None: ...
