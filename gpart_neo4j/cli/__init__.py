"""The `gpart` command."""

import os
from pkgutil import resolve_name
from typing import Any

import click

from gpart_neo4j import operations
from gpart_neo4j.cli.derive import command_for
from gpart_neo4j.cli.printing import flag
from gpart_neo4j.errors import GPartError, UsageError, respell
from gpart_neo4j.runtime import display, progress

_OTHER_COMMANDS = {
    "import": "operations.import_graph:IMPORT",
    "shard": "cli.shard:shard",
    "demo": "cli.demo:demo",
    "models": "cli.models:models",
    "results": "cli.results:results",
    "server": "cli.server:server",
    "worker": "cli.worker:worker",
    "jobs": "cli.jobs:jobs",
    "plugin": "cli.worker:plugin",
}


class _Main(click.Group):
    """Loads commands on demand, shows progress, and turns errors into one line and a status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*operations.NAMES, *_OTHER_COMMANDS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in operations.NAMES:
            return command_for(operations.named(cmd_name))
        if cmd_name in _OTHER_COMMANDS:
            found = resolve_name(f"gpart_neo4j.{_OTHER_COMMANDS[cmd_name]}")
            return found if isinstance(found, click.Command) else command_for(found)
        for name in self.list_commands(ctx):  # click's spelling hint looks among those added.
            self.add_command(click.Command(name))
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.reporting_to(display.show):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except MemoryError as error:
            raise click.ClickException(
                "out of memory. See what the run needs with --estimate."
            ) from error
        except (GPartError, OSError) as error:
            failure = click.ClickException(respell(str(error), flag))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from error


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gpart-neo4j")
def main() -> None:
    """Cut a Neo4j graph into balanced parts, and label its nodes with graph neural networks.

    New here? Run: gpart demo
    """
    # torch's threads spin while they wait, and so starve each other where the cores are busy.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
