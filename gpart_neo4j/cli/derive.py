"""Building a click command from an operation's declaration."""

import csv
import inspect
import json
import types
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from gpart_neo4j import operations
from gpart_neo4j.cli import output, printing, ranks, source, watching, workload
from gpart_neo4j.cli.printing import print_summary
from gpart_neo4j.graph.keys import UntypedText
from gpart_neo4j.operations.config.base import Config, Role, own_first
from gpart_neo4j.operations.config.files import FileConfig
from gpart_neo4j.operations.core import reporting
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.runtime import startup


def command_for(operation: Operation[..., Any]) -> click.Command:
    """The command that runs an operation, with an option for each of its keys."""
    fields, text = operation.config.portable_fields(), inspect.getdoc(operation.config)
    params = [option for option in _options(operation.config) if option.name != operation.argument]
    if key := operation.argument:
        params.insert(0, click.Argument([key]))
        text = f"{text}\n\n{key.upper()}: {fields[key].description}"
    params += [*_extra_options(operation), source.json_option()]
    return click.Command(
        operation.name, callback=partial(_run, operation), params=params, help=text
    )


def _extra_options(operation: Operation[..., Any]) -> Iterator[click.Parameter]:
    """Options that are not configuration keys: where the graph is, and where the result goes."""
    yield from source.database_options() if operation.needs_database else source.source_options()
    if operation.can_watch:
        yield from watching.options()
    if operation.columns:
        yield output.option()
    if operation.reports:
        file = click.Path(dir_okay=False, path_type=Path)
        text = "Writes a self-contained HTML report, with figures, to this file."
        yield click.Option(["--report"], metavar="FILE.html", type=file, help=text)
    if operation.estimator:
        yield click.Option(
            ["--estimate/--no-estimate"], help="Estimates the memory needed, and runs nothing."
        )
    if not operation.needs_database:
        yield from _options(FileConfig)


def _run(
    operation: Operation[..., Any], /, as_json: bool, estimate: bool = False, **options: Any
) -> None:
    path, report = options.pop("output", None), options.pop("report", None)
    if path:
        output.require_writable(path)
    if report:
        reporting.require_writable(report)
    keys = {key: options.pop(key) for key in operation.config.portable_fields()}
    config = operation.config.parse({k: v for k, v in keys.items() if v is not None})
    if operation.name in operations.NAMES and not (path or report or options.get("graph")):
        startup.load_driver_without_pandas()  # From a database to a database, there is no table.
    opened = source.on_demand if operation.connects_on_demand else source.opened
    with ranks.communicator_for(operation) as comm, opened(options) as store:
        if path:
            output.require_suitable(path, config, store, comm)
        names_nodes = path or (report and operation.report_names_nodes)
        context = Context(store, "keys" if names_nodes else None, reports=bool(report), comm=comm)
        if options.get("watch"):
            watching.repeat(
                lambda: print_summary(operation.run(context, config), as_json), options["interval"]
            )
            return
        result: Any = (operation.estimate if estimate else operation.run)(context, config)
    if comm.rank:
        return
    if path and not estimate:
        output.write(result.table, path)
    if report and not estimate:
        reporting.write(result, report)
    print_summary(result, as_json)
    if not result.is_success:
        raise click.exceptions.Exit(1)


def _options(config: type[Config]) -> Iterator[click.Parameter]:
    fields = config.portable_fields()
    return (_option(key, fields[key]) for key in own_first(config) if key in fields)


def _option(key: str, field: FieldInfo) -> click.Option:
    flag = printing.flag(key)
    kind = _bare(field.annotation)
    help_text = str(field.description)
    if not field.is_required() and field.default not in (None, False):
        help_text += f" Default: {'on' if field.default is True else field.default}."
    settings: dict[str, Any] = {"help": help_text, "required": field.is_required()}
    if Role.QUERIES in field.metadata:
        file = click.Path(exists=True, dir_okay=False, path_type=Path)
        return click.Option([flag], type=file, callback=workload.read, **settings)
    if Role.VALUES in field.metadata:
        return click.Option(
            [flag], multiple=True, metavar="VALUE,...", callback=_values, **settings
        )
    if kind is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, **settings)
    if get_origin(kind) is Literal:
        settings["type"] = click.Choice(get_args(kind), case_sensitive=False)
    elif get_origin(kind) is Sequence:
        settings |= {"multiple": True, "metavar": "NAME,...", "callback": _names}
    elif get_origin(kind) is dict:
        settings |= {"multiple": True, "metavar": "NAME=NUMBER,...", "callback": _pairs}
    elif field.default is False:  # A text that may be left out, for true.
        settings |= {"is_flag": False, "flag_value": "true", "metavar": "[NAME]"}
    elif kind in (int, float):
        settings["type"] = kind
    return click.Option([flag], **settings)


def _bare(annotation: Any) -> Any:
    """Strip a type of its constraints, and reduce a union to its first member."""
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def _names(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[str] | None:
    """Parse a repeated or comma-separated option, or `[]`. As in CSV, quotes protect a comma."""
    if [*given] == ["[]"]:
        return []
    lines = [next(csv.reader([text], skipinitialspace=True)) or [""] for text in given]
    return [name for line in lines for name in line] or None


def _values(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[str] | None:
    names = _names(ctx, param, given)
    return names and [*map(UntypedText, names)]


def _pairs(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> Any:
    """Parse a map that is given as NAME=NUMBER pairs or as JSON."""
    if len(given) == 1 and given[0].lstrip().startswith("{"):
        try:
            return json.loads(given[0])
        except ValueError as error:
            raise click.BadParameter(f"not JSON: {error}") from error
    pairs = [item.rpartition("=") for item in _names(ctx, param, given) or ()]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("write each as NAME=NUMBER")
    return {name: number for name, _, number in pairs} or None
