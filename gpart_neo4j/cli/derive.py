"""Commands, made from the operations' configurations."""

import csv
import json
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
from pydantic.fields import FieldInfo

from gpart_neo4j.cli import output, printing, ranks, source, watching, workload
from gpart_neo4j.cli.printing import print_summary
from gpart_neo4j.operations.config.common import Config
from gpart_neo4j.operations.core import reporting
from gpart_neo4j.operations.core.operation import Context, NodeResult, Operation


def command_for(operation: Operation[..., Any]) -> click.Command:
    extras = source.source_options()
    if operation.name == "sync":
        extras = [*source.database_options(), *watching.options()]
    if issubclass(get_type_hints(operation.run)["return"], NodeResult):
        extras.append(output.option())
    if operation.reports:
        file = click.Path(dir_okay=False, path_type=Path)
        text = "Write a page of figures, which works offline."
        extras.append(click.Option(["--report"], metavar="FILE.html", type=file, help=text))
    if operation.estimator:
        extras.append(
            click.Option(["--estimate/--no-estimate"], help="Only predict the memory needed.")
        )
    return _command(operation, [*_options(operation.config), *extras])


def command_with_argument(operation: Operation[..., Any], key: str) -> click.Command:
    """For an operation on a database that takes a folder or a source as its argument."""
    options = [option for option in _options(operation.config) if option.name != key]
    command = _command(operation, [click.Argument([key]), *options, *source.database_options()])
    command.help = (
        f"{command.help}\n\n{key.upper()}: {operation.config.model_fields[key].description}"
    )
    return command


def _command(operation: Operation[..., Any], params: list[click.Parameter]) -> click.Command:
    def run(as_json: bool, estimate: bool = False, **options: Any) -> None:
        path, report = options.pop("output", None), options.pop("report", None)
        if path:
            output.require_writable(path, options["graph"])
        if report:
            reporting.require_writable(report)
        keys = {key: options.pop(key) for key in operation.config.model_fields}
        config = operation.config.parse({k: v for k, v in keys.items() if v is not None})
        with ranks.team_for(operation.name) as comm, source.opened(options) as store:
            # Only a classifier's report names nodes.
            names_nodes = path or (report and "predicted_probability_property" in keys)
            context = Context(
                store, "keys" if names_nodes else None, reports=bool(report), comm=comm
            )
            if options.get("watch"):
                return watching.repeat(
                    lambda: print_summary(operation.run(context, config), as_json),
                    options["interval"],
                )
            result: Any = (operation.estimate if estimate else operation.run)(context, config)
        if comm.rank:
            return None
        if path and not estimate:
            output.write(result.nodes, path)
        if report and not estimate:
            reporting.write(result, report)
        print_summary(result, as_json)
        if not getattr(result, "identical", True):
            raise click.exceptions.Exit(1)
        return None

    return click.Command(
        operation.name,
        callback=run,
        params=[*params, source.json_option()],
        help=operation.config.__doc__,
    )


def _options(config: type[Config]) -> Iterator[click.Parameter]:
    """The operation's own keys first, then the shared ones."""
    owners = [base for base in config.__mro__ if issubclass(base, Config)]
    keys = [key for owner in owners for key in vars(owner).get("__annotations__", ())]
    for key in dict.fromkeys([*keys, *config.model_fields]):
        if key in config.model_fields:
            yield _option(key, config.model_fields[key])


def _option(key: str, field: FieldInfo) -> click.Option:
    flag = printing.flag(key)
    kind = _bare(field.annotation)
    help_text = str(field.description)
    if not field.is_required() and field.default not in (None, False):
        help_text += f" Default: {'on' if field.default is True else field.default}."
    settings: dict[str, Any] = {"help": help_text, "required": field.is_required()}
    if key == "workload":
        file = click.Path(exists=True, dir_okay=False, path_type=Path)
        return click.Option([flag], type=file, callback=workload.read, **settings)
    if kind is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, **settings)
    if get_origin(kind) is Literal:
        settings["type"] = click.Choice(get_args(kind), case_sensitive=False)
    elif get_origin(kind) is Sequence:
        settings |= {"multiple": True, "metavar": "NAME,...", "callback": _names}
    elif get_origin(kind) is dict:
        settings |= {"multiple": True, "metavar": "NAME=NUMBER,...", "callback": _pairs}
    elif kind in (int, float):
        settings["type"] = kind
    return click.Option([flag], **settings)


def _bare(annotation: Any) -> Any:
    """A type without its constraints, and a union's first member."""
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def _names(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[str] | None:
    """Repeated or comma-separated. A name with a comma goes in double quotes, as in CSV."""
    lines = [next(csv.reader([text], skipinitialspace=True)) or [""] for text in given]
    return [name for line in lines for name in line] or None


def _pairs(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> Any:
    if len(given) == 1 and given[0].lstrip().startswith("{"):
        try:
            return json.loads(given[0])
        except ValueError as error:
            raise click.BadParameter(f"not JSON: {error}") from error
    pairs = [item.rpartition("=") for item in _names(ctx, param, given) or ()]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("write each as NAME=NUMBER")
    return {name: number for name, _, number in pairs} or None
