"""The options that say where the graph is. They are never part of a recorded configuration."""

from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.files import FileConfig
from gpart_neo4j.stores.base import Store

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

_CONNECTION = ("uri", "username", "database", "env_file")


def database_options() -> list[click.Parameter]:
    return [
        click.Option(
            ["--uri"],
            help="Connects to this server. The default is NEO4J_URI, then the embedded server "
            "if it is running, then localhost.",
        ),
        click.Option(
            ["--username"],
            help="Logs in as this user. The default is NEO4J_USERNAME. "
            "The password is always read from NEO4J_PASSWORD.",
        ),
        click.Option(
            ["--database"],
            help="Uses this database. The default is NEO4J_DATABASE, then the home database.",
        ),
        click.Option(
            ["--env-file"],
            metavar="FILE",
            help="Reads NEO4J_ variables from this file, such as Aura's credentials file.",
        ),
    ]


def source_options() -> list[click.Parameter]:
    graph = click.Option(
        ["--graph"],
        metavar="PATH",
        multiple=True,
        type=click.Path(path_type=Path),
        help="Reads the graph from a file or a folder, instead of a database.",
    )
    return [*database_options(), graph]


def json_option() -> click.Parameter:
    return click.Option(["--json", "as_json"], is_flag=True, help="Prints the result as JSON.")


def opened(options: dict[str, Any]) -> AbstractContextManager[Store]:
    """Open the store that `options` name."""
    keys = {key: options[key] for key in FileConfig.model_fields if options.get(key) is not None}
    if not (paths := options.get("graph")):
        if keys:
            raise UsageError(f"`{next(iter(keys))}` says how to read files, so it needs `graph`.")
        return database(options)
    from gpart_neo4j.stores.files.store import FileStore

    if clashes := [name for name in _CONNECTION if options[name]]:
        raise UsageError(f"`graph` and `{clashes[0]}` cannot be used together.")
    return closing(FileStore(*paths, options=FileConfig.parse(keys)))


def database(options: dict[str, Any]) -> "AbstractContextManager[Neo4jStore]":
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

    return closing(Neo4jStore.connect(**{name: options[name] for name in _CONNECTION}))


def on_demand(options: dict[str, Any]) -> AbstractContextManager[Store]:
    """The database that `options` name, which is not connected to until it is used."""
    from gpart_neo4j.stores.neo4j.driver.address import Address
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

    return closing(Neo4jStore(Address.resolve(**{name: options[name] for name in _CONNECTION})))
