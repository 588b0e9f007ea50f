"""What an interface gives an operation besides its configuration."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.core.estimates import Estimate, MemoryModel, budget, estimate
from gpart_neo4j.stores.base import Store
from gpart_neo4j.stores.request import Request

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.store import Neo4jStore


@dataclass(frozen=True)
class Permissions:
    """What a job is allowed to ask for, since it runs with the worker's rights."""

    cypher: bool = True
    """Whether its own queries may run."""
    text_models: Collection[str] | None = None
    """The text models that it may load. `None` allows any."""

    def require_text_model(self, name: str | None) -> None:
        if name and self.text_models is not None and name not in self.text_models:
            raise UsageError(
                f"the text model {name!r} needs a worker that was started with --allow-text-model."
            )


@dataclass(frozen=True)
class Context:
    """The setting of a run: its store, and what else the interface chooses and no key can."""

    store: Store
    identify: Literal["keys", "ids"] | None = "keys"
    """How the rows of a `NodeResult` name their nodes, if anyone will look at them."""
    permissions: Permissions = Permissions()
    reports: bool = False
    """Whether to draw the figures that need the graph."""
    comm: Communicator = SINGLE_PROCESS

    def with_memory_budget(self, request: Request, model: MemoryModel) -> Request:
        """The request, with a budget that refuses a graph too large for the free memory."""
        return replace(request, budget=budget(model, self.comm.size))

    def estimate(self, request: Request, model: MemoryModel) -> Estimate:
        return estimate(self.store.measure(request), model, self.comm.size)

    def split_across_ranks(self, request: Request, partition_property: str | None) -> Request:
        """The request, changed so that each rank reads only the parts assigned to it."""
        if self.comm.size == 1:
            return request
        if partition_property is None:
            raise UsageError("ranks need a `partition_property`, whose parts they share out.")
        properties = tuple(dict.fromkeys([*request.properties, partition_property]))
        return replace(
            request, properties=properties, comm=self.comm, partition_property=partition_property
        )

    def database(self, purpose: str) -> "Neo4jStore":
        """The store, which must be a database. `purpose` names the work in the refusal."""
        from gpart_neo4j.stores.neo4j.store import Neo4jStore

        if not isinstance(self.store, Neo4jStore):
            raise UsageError(f"{purpose} needs a database, and not files.")
        return self.store
