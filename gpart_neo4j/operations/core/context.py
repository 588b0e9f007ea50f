"""The run context: what an interface passes to an operation besides its configuration."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.core.estimates import Estimate, MemoryModel, budget, estimate
from gpart_neo4j.operations.core.loaded_models import LoadedModels
from gpart_neo4j.stores.base import Store
from gpart_neo4j.stores.request import Request

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.store import Neo4jStore


@dataclass(frozen=True)
class Permissions:
    """What a job is allowed to ask for, since it runs with the worker's rights."""

    cypher: bool = True
    """Whether Cypher queries in its configuration may run."""
    text_models: Collection[str] | None = None
    """The text models that it may load. `None` allows any."""

    def require_text_model(self, name: str | None) -> None:
        if name and self.text_models is not None and name not in self.text_models:
            raise UsageError(
                f"the text model {name!r} needs a worker that was started with --allow-text-model."
            )


@dataclass(frozen=True)
class Context:
    """The store that a run works on, and the options that are not configuration keys."""

    store: Store
    identify: Literal["keys", "ids"] | None = "keys"
    """Whether a `NodeResult` names its nodes by key or by internal id. `None` skips its rows."""
    permissions: Permissions = Permissions()
    reports: bool = False
    """Whether a report was requested, so that figures are drawn while the graph is in memory."""
    comm: Communicator = SINGLE_PROCESS
    models: LoadedModels = field(default_factory=LoadedModels)
    """An interface that serves many runs passes the same one to each."""

    def with_memory_budget(self, request: Request, model: MemoryModel) -> Request:
        """Add a check to the request that refuses a graph too large for the free memory."""
        return replace(request, budget=budget(model, self.comm.size))

    def estimate(self, request: Request, model: MemoryModel) -> Estimate:
        return estimate(self.store.measure(replace(request, comm=self.comm)), model, self.comm.size)

    def database(self, purpose: str) -> "Neo4jStore":
        """Return the store if it is a database. `purpose` names the work in the error otherwise."""
        from gpart_neo4j.stores.neo4j.store import Neo4jStore

        if not isinstance(self.store, Neo4jStore):
            raise UsageError(f"{purpose} needs a database, and not files.")
        return self.store
