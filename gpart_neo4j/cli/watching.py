"""`--watch`: running a command again and again."""

import time
from collections.abc import Callable

import click

from gpart_neo4j.errors import SupersededError, UnreachableError
from gpart_neo4j.operations.sync import PartlySyncedError


def options() -> list[click.Parameter]:
    return [
        click.Option(["--watch/--no-watch"], help="Repeats the command until it is interrupted."),
        click.Option(
            ["--interval"],
            type=click.FloatRange(0.1, 1e6),
            default=10,
            metavar="SECONDS",
            help="Pauses this long between the rounds of --watch. Default: 10.",
        ),
    ]


def repeat(action: Callable[[], None], seconds: float) -> None:
    """Run `action` forever, and carry on after errors that the next round may not meet."""
    while True:
        try:
            action()
        except (UnreachableError, SupersededError, PartlySyncedError) as error:
            click.echo(f"Trying again: {error}", err=True)
        time.sleep(seconds)
