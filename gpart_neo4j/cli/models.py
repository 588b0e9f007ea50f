"""`gpart models`: manage saved models."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from gpart_neo4j.cli import source
from gpart_neo4j.cli.printing import print_json, print_table
from gpart_neo4j.operations.models import ModelInfo, Models


def _params() -> list[click.Parameter]:
    return [*source.source_options(), source.json_option()]


@contextmanager
def _opened(options: dict[str, Any]) -> Iterator[Models]:
    """Open the saved models, taking options from before the subcommand as well as after it."""
    parent = click.get_current_context().parent
    earlier = parent.params if parent else {}
    options |= {name: value for name, value in earlier.items() if not options.get(name)}
    with source.opened(options) as store:
        yield Models(store)


@click.group(invoke_without_command=True, params=_params())
@click.pass_context
def models(ctx: click.Context, /, **options: Any) -> None:
    """List, describe, drop, export and import saved models.

    They are in the database. With --graph they are the ones in GPART_HOME, which all graphs in
    files share.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_models, **options)


@models.command("list", params=_params())
def list_models(**options: Any) -> None:
    """List the saved models."""
    with _opened(options) as catalog:
        found = catalog.list()
    if options["as_json"]:
        print_json(found)
    elif found:
        rows = [[m.name, m.kind, m.size_bytes, m.description.get("trainedAt", "")] for m in found]
        print_table([["name", "kind", "bytes", "trained"], *rows])
    else:
        click.echo("No model is saved here.")


@models.command(params=_params())
@click.argument("name")
def describe(name: str, **options: Any) -> None:
    """Show a model's inputs, and how it was trained."""
    with _opened(options) as catalog:
        _print_info(catalog.describe(name), options["as_json"])


@models.command(params=source.source_options())
@click.argument("name")
def drop(name: str, **options: Any) -> None:
    """Delete a model."""
    with _opened(options) as catalog:
        catalog.drop(name)
    click.echo(f"Dropped {name}.")


@models.command(params=source.source_options())
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--overwrite/--no-overwrite", help="Replaces the file if it exists.")
def export(name: str, file: Path, overwrite: bool, **options: Any) -> None:
    """Write a model to a safetensors file."""
    with _opened(options) as catalog:
        catalog.export_file(name, file, overwrite)
    click.echo(f"Wrote {file}.")


@models.command("import", params=_params())
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--model-name", help="Saves it under this name, instead of the file's name.")
@click.option("--replace-model/--no-replace-model", help="Replaces a model of the same name.")
def import_model(file: Path, model_name: str | None, replace_model: bool, **options: Any) -> None:
    """Import a model from a file that export wrote."""
    with _opened(options) as catalog:
        _print_info(catalog.import_file(file, model_name, replace_model), options["as_json"])


def _print_info(info: ModelInfo, as_json: bool) -> None:
    if as_json:
        print_json(info)
    else:
        fields = info.model_dump(by_alias=True, exclude={"description"}) | info.description
        print_table([[key, value] for key, value in fields.items() if value not in (None, [])])
