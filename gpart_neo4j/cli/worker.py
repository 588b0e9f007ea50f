"""`gpart worker` and `gpart plugin`."""

import logging
import signal
from pathlib import Path
from typing import Any

import click

from gpart_neo4j.cli import source
from gpart_neo4j.errors import GPartError
from gpart_neo4j.operations.core.context import Permissions


def permission_options() -> list[click.Parameter]:
    return [
        click.Option(
            ["--allow-cypher/--no-allow-cypher"],
            help="Lets jobs supply read-only queries, which run with the worker's own rights.",
        ),
        click.Option(
            ["--allow-text-model"],
            metavar="NAME",
            multiple=True,
            help="Lets jobs use this text model. Repeat the option to allow several.",
        ),
    ]


@click.command(params=[*permission_options(), *source.database_options()])
@click.option("--drain/--no-drain", help="Exits once no job is left, which suits cron.")
@click.option(
    "--check", is_flag=True, help="Runs no job, and exits with status 0 only if a worker is alive."
)
def worker(
    check: bool, allow_cypher: bool, allow_text_model: tuple[str], drain: bool, **options: Any
) -> None:
    """Run the jobs that Cypher queues: CALL gpart.*, or CREATE (:GPartJob {...})."""
    from gpart_neo4j.stores.neo4j.metadata.queue import Queue
    from gpart_neo4j.worker.loop import Worker, log

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    with source.database(options) as store:
        if check:
            if not Queue(store.connection).live_workers():
                raise GPartError("no worker is alive. Start one with: gpart worker")
            return
        running = Worker(store.connection, Permissions(allow_cypher, allow_text_model))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: running.stop())
        running.run(drain)


@click.group()
def plugin() -> None:
    """Install the jar that adds the gpart.* procedures to Cypher."""


@plugin.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def install(folder: Path) -> None:
    """Build the jar into a server's plugins folder."""
    from gpart_neo4j.server.plugin import install

    click.echo(
        f"Wrote {install(folder)}. Restart the server, and run: gpart worker\n"
        "If dbms.security.procedures.allowlist is set, add gpart.* to it."
    )
