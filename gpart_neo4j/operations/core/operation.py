"""What an operation declares. The command line, Python, Cypher and `sync` are derived from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, cast, get_type_hints

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.config.common import AnswerKeys
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.refresh import Refresh
from gpart_neo4j.stores.results import Destination


class OutputColumn(NamedTuple):
    """A value that an operation computes for each target node."""

    name: str
    """Its name in `result.nodes`, in a stream and in the records."""
    type: Any
    """The Python type of a value, from which a stream's column gets its type."""
    key: str | None = None
    """The configuration key that names the property to write it to, if it can be written."""


@dataclass(frozen=True)
class Operation[**P, R]:
    """The declaration of an operation, such as `partition` or `classify`.

    Its configuration declares the keys, and the properties and models that they read and write.
    Its result declares the fields, the printed form and the figures. The rest is declared here.
    """

    name: str
    keys: Callable[P, Config]
    """The configuration's class, typed as a callable so that `P` captures its keys."""
    run: Callable[[Context, Any], R]
    _: KW_ONLY
    estimator: Callable[[Context, Any], Estimate] | None = None
    columns: Sequence[OutputColumn] = ()
    """The values computed per node: the answer first, then extras such as its probability."""
    refresh: Refresh | None = None
    """How `sync` brings its written results up to date. Without one, `sync` skips them."""
    reports: bool = False
    """Whether it has figures that need the graph, and so can write a report."""
    report_names_nodes: bool = False
    """Whether those figures show nodes, whose keys must then be read."""
    runs_on_ranks: bool = False
    """Whether torchrun can run it as several ranks."""
    needs_database: bool = False
    """Whether it works only on a database, and not on a graph in files."""
    connects_on_demand: bool = False
    """Whether it can run without that database, so that its command does not connect first."""
    can_watch: bool = False
    """Whether its command has `--watch`, which runs it repeatedly."""
    argument: str | None = None
    """The key that Python and the command line take as a positional argument."""

    @property
    def config(self) -> type[Config]:
        return cast("type[Config]", self.keys)

    @property
    def result(self) -> type[R]:
        return cast("type[R]", get_type_hints(self.run)["return"])

    def __call__(self, context: Context, keys: Mapping[str, Any]) -> R:
        return self.run(context, self.config.parse(keys))

    def estimate(self, context: Context, config: Config) -> Estimate:
        if self.estimator is None:
            raise UsageError(f"{self.name} has no estimate.")
        return self.estimator(context, config)

    def written_properties(self, config: Config) -> dict[str, str]:
        """Map each output column that `config` says to write to its node property."""
        named = {column.name: getattr(config, column.key) for column in self.columns if column.key}
        return {column: name for column, name in named.items() if name}

    def destination(self, config: AnswerKeys) -> Destination | None:
        """Where the output columns go, or `None` if `config` says to write none."""
        properties = self.written_properties(config)
        if not properties:
            return None
        has_extras = any(column.key for column in self.columns[1:])
        return Destination(self.name, properties, config.overwrite, has_extras=has_extras)
