"""The `gpart` command."""

import os
from typing import Any

import click

from gpart_neo4j.cli.demo import demo
from gpart_neo4j.cli.derive import command_for
from gpart_neo4j.cli.jobs import jobs
from gpart_neo4j.cli.models import models
from gpart_neo4j.cli.printing import flag
from gpart_neo4j.cli.results import results
from gpart_neo4j.cli.server import server
from gpart_neo4j.cli.shard_query import query
from gpart_neo4j.cli.worker import plugin, worker
from gpart_neo4j.errors import GPartError, UsageError, respell
from gpart_neo4j.operations import OPERATIONS
from gpart_neo4j.operations.import_graph import IMPORT
from gpart_neo4j.operations.shard.deploy import SHARD_DEPLOY
from gpart_neo4j.operations.shard.export import SHARD_EXPORT
from gpart_neo4j.operations.shard.load import SHARD_LOAD
from gpart_neo4j.operations.shard.verify import SHARD_VERIFY
from gpart_neo4j.runtime import display, progress


class _Main(click.Group):
    """Shows progress, and turns gpart's errors into one line and an exit status."""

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


shard = click.Group(
    "shard",
    [command_for(step) for step in (SHARD_EXPORT, SHARD_DEPLOY, SHARD_LOAD, SHARD_VERIFY)],
    help="Turn a partition into databases.",
)

shard.add_command(query)

for command in (
    *map(command_for, (*OPERATIONS, IMPORT)),
    shard,
    demo,
    models,
    results,
    server,
    worker,
    jobs,
    plugin,
):
    main.add_command(command)
