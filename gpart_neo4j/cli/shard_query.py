"""`gpart shard query`: one read query on a set of shards."""

import json
from typing import IO, Any

import click

from gpart_neo4j.cli.printing import print_json, print_table
from gpart_neo4j.cli.source import json_option
from gpart_neo4j.operations.shard.routing import MAX_BORROWED
from gpart_neo4j.runtime.text_files import decode_utf8
from gpart_neo4j.shards import Shards


def _parameters(ctx: click.Context, param: click.Parameter, text: str) -> dict[str, Any]:
    try:
        parameters = json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is not JSON: {error}") from error
    if not isinstance(parameters, dict):
        raise click.BadParameter('it must be a map, such as {"id": 42}.')
    return parameters


@click.command(params=[json_option()])
@click.argument("query", required=False)
@click.option(
    "--to",
    "--uri",
    metavar="URI",
    multiple=True,
    required=True,
    help="Names one shard, as for deploy. Give it once for each, in any order.",
)
@click.option(
    "--file",
    type=click.File("rb"),
    help="Reads the query from this file, or from standard input if it is -.",
)
@click.option(
    "--parameters",
    metavar="JSON",
    default="{}",
    callback=_parameters,
    help="""Gives the query's parameters, such as '{"id": 42}'.""",
)
@click.option(
    "--max-borrowed",
    type=click.IntRange(0),
    default=MAX_BORROWED,
    show_default=True,
    help="Refuses a query that would borrow more nodes and relationships than this.",
)
def query(
    query: str | None,
    to: tuple[str, ...],
    file: IO[bytes] | None,
    parameters: dict[str, Any],
    max_borrowed: int,
    as_json: bool,
) -> None:
    """Run a read query on deployed shards. It gives the source's rows, or an error."""
    from gpart_neo4j.stores.neo4j.driver.parameters import from_json

    if (query is None) == (file is None):
        raise click.UsageError("give either a QUERY or a --file.")
    text = decode_utf8(file.read(), "`file`") if file else str(query)
    with Shards.connect(to, max_borrowed=max_borrowed) as shards:
        answer = shards.execute_query(text, from_json(parameters))
    rows = [[_plain(value) for value in record] for record in answer.records]
    if as_json:
        records = [dict(zip(answer.keys, row, strict=True)) for row in rows]
        where = {"shard": answer.shard, "shardCount": answer.shard_count}
        print_json({"keys": answer.keys, "records": records, **where})
        return
    print_table([answer.keys, *([_cell(value) for value in row] for row in rows)])
    lenders = f", which borrowed from {answer.shard_count - 1} more" * (answer.shard_count > 1)
    click.echo(f"\n{len(rows):,} rows from shard {answer.shard}{lenders}.", err=True)


def _cell(value: Any) -> str:
    """A value in full: a key must not get separators, nor a number be rounded."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """A value of the driver's as JSON, with text for a date, a time, bytes or a NaN."""
    from neo4j.graph import Node, Path, Relationship
    from neo4j.spatial import Point

    from gpart_neo4j.stores.neo4j.driver.parameters import to_json

    match value:
        case Node():
            return {"labels": sorted(value.labels), "properties": _plain(dict(value))}
        case Relationship():
            return {"type": value.type, "properties": _plain(dict(value))}
        case Path():
            return _plain({"nodes": [*value.nodes], "relationships": [*value.relationships]})
        case Point():
            return {"srid": value.srid, **dict(zip("xyz", value, strict=False))}
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return list(map(_plain, value))
    converted = to_json(value)
    return next(iter(converted.values())) if isinstance(converted, dict) else converted
