"""The Python interface."""

import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any, Protocol, Self, cast, overload

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.classify import CLASSIFY
from gpart_neo4j.operations.config.base import NO_GRAPH_NAME
from gpart_neo4j.operations.config.files import FileConfig
from gpart_neo4j.operations.core import reporting
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.loaded_models import LoadedModels
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import Summary
from gpart_neo4j.operations.embed import EMBED
from gpart_neo4j.operations.evaluate import EVALUATE
from gpart_neo4j.operations.import_graph import IMPORT
from gpart_neo4j.operations.models import Models
from gpart_neo4j.operations.partition import PARTITION
from gpart_neo4j.operations.predict import PREDICT
from gpart_neo4j.operations.predict_links import PREDICT_LINKS
from gpart_neo4j.operations.regress import REGRESS
from gpart_neo4j.operations.shard.deploy import SHARD_DEPLOY
from gpart_neo4j.operations.shard.export import SHARD_EXPORT
from gpart_neo4j.operations.shard.load import SHARD_LOAD
from gpart_neo4j.operations.shard.verify import SHARD_VERIFY
from gpart_neo4j.operations.sync import SYNC
from gpart_neo4j.operations.to_pyg import TO_PYG
from gpart_neo4j.operations.train_gap import TRAIN_GAP
from gpart_neo4j.operations.write import WRITE
from gpart_neo4j.runtime import display, progress
from gpart_neo4j.stores.base import Store
from gpart_neo4j.stores.results import StoredResult

if TYPE_CHECKING:
    import neo4j


class _Bound[**P, R](Protocol):
    """The type of an operation's method, such as `gp.partition`, for type checkers."""

    def __call__(self, *args: P.args, **keys: P.kwargs) -> R: ...

    def estimate(self, *args: P.args, **keys: P.kwargs) -> Estimate:
        """Predict the memory that the call would need, without reading the graph."""

    def report(self, file: str | Path, /, *args: P.args, **keys: P.kwargs) -> R:
        """Make the call, and also write an HTML report of its result to `file`."""


class _Method[**P, R]:
    """An operation as a method whose keyword arguments are its configuration's keys."""

    def __init__(self, operation: Operation[P, R]) -> None:
        self._operation = operation
        self.__doc__ = inspect.getdoc(operation.config)

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...

    @overload
    def __get__(self, client: "GPart", owner: type) -> _Bound[P, R]: ...

    def __get__(self, client: "GPart | None", owner: type) -> Self | _Bound[P, R]:
        if client is None:
            return self
        operation = self._operation

        def method(*arguments: Any, **keys: Any) -> R:
            keys = _with_argument(operation, arguments, keys)
            with client._showing_progress():
                return operation(Context(client._store, models=client._loaded), keys)

        def estimate(**keys: Any) -> Estimate:
            return operation.estimate(Context(client._store), operation.config.parse(keys))

        def report(file: str | Path, /, **keys: Any) -> R:
            if not operation.reports:
                raise UsageError(f"{operation.name} has no report.")
            reporting.require_writable(Path(file))
            with client._showing_progress():
                result = operation(Context(client._store, reports=True), keys)
            reporting.write(cast("Summary", result), Path(file))
            return result

        method.__dict__.update(estimate=estimate, report=report)
        fields = operation.config.model_fields
        method.__name__ = method.__qualname__ = operation.name.replace("-", "_")
        method.__doc__ = f"{self.__doc__}\n\n" + "\n".join(
            f"{key}:\n{indent(str(field.description), '    ')}" for key, field in fields.items()
        )
        method.__dict__["__signature__"] = inspect.Signature(
            [
                inspect.Parameter(
                    key,
                    inspect.Parameter.POSITIONAL_OR_KEYWORD
                    if key == operation.argument
                    else inspect.Parameter.KEYWORD_ONLY,
                    default=inspect.Parameter.empty if field.is_required() else field.default,
                )
                for key, field in sorted(fields.items(), key=lambda f: f[0] != operation.argument)
            ]
        )
        return method  # type: ignore[return-value]  # P has only keywords, which mypy cannot know.


def _with_argument(
    operation: Operation[..., Any], arguments: Sequence[Any], keys: dict[str, Any]
) -> dict[str, Any]:
    """Merge the positional argument, which some operations take, into `keys`."""
    if not arguments:
        return keys
    if (key := operation.argument) and len(arguments) == 1 and key not in keys:
        return keys | {key: arguments[0]}
    hint = "" if operation.argument else f" Unlike in GDS, {NO_GRAPH_NAME}."
    raise TypeError(f"{operation.name} takes its keys by name.{hint}")


class GPart:
    """gpart's operations on one database, or on a graph in files or in DataFrames.

    ::

        with GPart.connect() as gp:
            result = gp.partition(parts=8, write_property="partitionId")
    """

    partition = _Method(PARTITION)
    evaluate = _Method(EVALUATE)
    train_gap = _Method(TRAIN_GAP)
    classify = _Method(CLASSIFY)
    regress = _Method(REGRESS)
    predict = _Method(PREDICT)
    embed = _Method(EMBED)
    predict_links = _Method(PREDICT_LINKS)
    sync = _Method(SYNC)
    write = _Method(WRITE)
    shard_export = _Method(SHARD_EXPORT)
    shard_deploy = _Method(SHARD_DEPLOY)
    shard_load = _Method(SHARD_LOAD)
    shard_verify = _Method(SHARD_VERIFY)
    to_pyg = _Method(TO_PYG)
    import_graph = _Method(IMPORT)

    show_progress: bool | None = None
    """Whether to show progress on standard error. By default, only in a terminal or notebook."""

    def __init__(self, driver: "neo4j.Driver", database: str | None = None) -> None:
        """Work through an existing driver. gpart does not close it."""
        from gpart_neo4j.stores.neo4j.driver.connection import Connection
        from gpart_neo4j.stores.neo4j.store import Neo4jStore

        self._store: Store = Neo4jStore(Connection(driver, database))

    @classmethod
    def connect(
        cls,
        uri: str | None = None,
        *,
        auth: Any = None,
        database: str | None = None,
        env_file: str | Path | None = None,
    ) -> Self:
        """Connect to a database, taking defaults from `env_file` or the `NEO4J_*` variables.

        If no address is given anywhere, use the embedded server if it runs, or else localhost.
        """
        from gpart_neo4j.stores.neo4j.store import Neo4jStore

        return cls._on(Neo4jStore.connect(uri, auth=auth, database=database, env_file=env_file))

    @classmethod
    def from_files(cls, folder: str | Path, *more: str | Path, **keys: Any) -> Self:
        """Work on a graph in one file or a folder. Only `train_gap` takes several.

        The keys, such as `encoding` and `columns`, say how to read the files.
        """
        from gpart_neo4j.stores.files.store import FileStore

        return cls._on(FileStore(*map(Path, (folder, *more)), options=FileConfig.parse(keys)))

    @classmethod
    def from_frames(cls, nodes: Any, edges: Any, **keys: Any) -> Self:
        """Work on a copy of two DataFrames, or other tables that have Arrow's interface.

        With `nodes` None, the nodes are the edges' ends. The keys, such as `source_column` and
        `id_column`, name the columns.
        """
        from gpart_neo4j.stores.files.frames import FrameStore

        return cls._on(FrameStore(nodes, edges, FileConfig.parse(keys)))

    @property
    def models(self) -> Models:
        """The saved models."""
        return Models(self._store)

    def results(self) -> list[StoredResult]:
        """List the node properties and relationship types that gpart has written."""
        return self._store.results(check=True)

    def remove_result(self, name: str) -> int:
        """Remove a result's values or relationships that nobody has changed, and count them."""
        with self._showing_progress():
            return self._store.remove_result(name)

    def close(self) -> None:
        """Close the connection, unless the driver was passed in."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @classmethod
    def _on(cls, store: Store) -> Self:
        client = cls.__new__(cls)
        client._store = store
        return client

    @cached_property
    def _loaded(self) -> LoadedModels:
        return LoadedModels()

    def _showing_progress(self) -> AbstractContextManager[None]:
        shown = display.is_interactive() if self.show_progress is None else self.show_progress
        return progress.reporting_to(display.show if shown else progress.silent)
