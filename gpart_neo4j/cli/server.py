"""`gpart server`: start and stop the embedded Neo4j."""

import shlex

import click

from gpart_neo4j.cli.printing import print_json
from gpart_neo4j.cli.worker import permission_options
from gpart_neo4j.server import DEFAULT_VERSION, VERSIONS, EmbeddedServer, Running
from gpart_neo4j.server.settings import DEFAULT_HEAP, DEFAULT_PORT

_json = click.option("--json", "as_json", is_flag=True, help="Prints the result as JSON.")


@click.group()
def server() -> None:
    """Run a real Neo4j on this machine, with no Java or Docker to install."""


@server.command(params=permission_options())
@click.option(
    "--worker/--no-worker", default=True, help="Also starts a worker, which CALL gpart.* needs."
)
@click.option(
    "--neo4j-version",
    type=click.Choice(list(VERSIONS)),
    help="Runs this version of Neo4j. Each version keeps its own data. "
    f"The default is the one last used, or {DEFAULT_VERSION} at first.",
)
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    help=f"Sets the Bolt port. The default is {DEFAULT_PORT}, or another if that is taken.",
)
@click.option(
    "--heap", default=DEFAULT_HEAP, show_default=True, help="Sets the server's heap size."
)
@_json
def start(
    neo4j_version: str | None,
    port: int | None,
    heap: str,
    as_json: bool,
    worker: bool,
    allow_cypher: bool,
    allow_text_model: tuple[str],
) -> None:
    """Start the server. The first start downloads Neo4j Community."""
    embedded = EmbeddedServer()
    running = embedded.start(neo4j_version, port, heap)
    allowed = ["--allow-cypher"] * allow_cypher
    allowed += [f"--allow-text-model={name}" for name in allow_text_model]
    if allowed or not worker:
        embedded.worker.stop()
    if worker and not embedded.worker.status():
        embedded.worker.start(allowed)
    _report(embedded, running, as_json)


@server.command()
def stop() -> None:
    """Stop the server. Its data is kept."""
    click.echo("Stopped." if EmbeddedServer().stop() else "The server is not running.")


@server.command()
@_json
def status(as_json: bool) -> None:
    """Say whether the server runs, and how to connect."""
    embedded = EmbeddedServer()
    _report(embedded, embedded.status(), as_json)


def _report(embedded: EmbeddedServer, running: Running | None, as_json: bool) -> None:
    if as_json:
        details = running and {
            "version": running.version,
            "uri": running.uri,
            "username": embedded.username,
            "passwordFile": embedded.password_file,
            "pid": running.pid,
            "worker": bool(embedded.worker.status()),
        }
        print_json({"running": bool(running)} | (details or {}))
    elif running is None:
        click.echo("The server is not running. Start it with: gpart server start")
    else:
        worker = f"logs to {embedded.worker.log}" if embedded.worker.status() else "none"
        password_file = shlex.quote(str(embedded.password_file))
        click.echo(
            f"Neo4j {running.version} is running. gpart uses it unless given another address.\n\n"
            f"  address   {running.uri}\n"
            f"  username  {embedded.username}\n"
            f"  password  in {password_file}\n"
            f"  worker    {worker}\n"
            f"  data      {embedded.folder / running.version}\n\n"
            "Neo4j Browser: open https://browser.neo4j.io or Neo4j Desktop, and enter the above.\n"
            f'cypher-shell:  NEO4J_PASSWORD="$(cat {password_file})" '
            f"cypher-shell -a {running.uri} -u {embedded.username}"
        )
