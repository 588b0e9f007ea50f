"""`gpart jobs`: inspect and cancel the jobs that Cypher has queued."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click
from pydantic_core import from_json

from gpart_neo4j.cli import source
from gpart_neo4j.cli.printing import print_json, print_table
from gpart_neo4j.errors import UsageError

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.metadata.queue import Job

_COLUMNS = ("jobId", "operation", "status", "createdAt", "progress", "error")


@click.command(params=[*source.database_options(), source.json_option()])
@click.argument(
    "action",
    type=click.Choice(["list", "show", "cancel", "prune"]),
    default="list",
    metavar="[list|show JOB|cancel JOB|prune]",
)
@click.argument("job_id", required=False, metavar="")
@click.option(
    "--older-than",
    metavar="DAYS",
    type=click.FloatRange(0, 100_000),
    default=0,
    help="Makes prune delete only the jobs that ended more than this many days ago.",
)
def jobs(action: str, job_id: str | None, older_than: float, as_json: bool, **options: Any) -> None:
    """List, show or cancel jobs, or prune those that have ended."""
    from gpart_neo4j.stores.neo4j.metadata.queue import Queue

    if (action in ("show", "cancel")) != (job_id is not None):
        raise click.UsageError("show and cancel take a job's id, and list and prune take none.")
    with source.database(options) as store:
        queue = Queue(store.connection)
        if action == "prune":
            count = queue.prune(older_than)
            return (
                print_json({"jobsDeleted": count})
                if as_json
                else click.echo(f"Deleted {count:,} jobs.")
            )
        if action == "cancel" and job_id:
            queue.cancel(job_id)
        found = [
            _plain(job)
            for job in queue.jobs()
            if job_id is None or job_id == str(job.properties.get("jobId", ""))
        ]
    if job_id and not found:
        raise UsageError(f"there is no job with the id {job_id!r}.")
    if as_json:
        print_json(found[-1] if job_id else found)
    elif job_id:
        print_table(sorted(found[-1].items()))
    elif found:
        print_table([_COLUMNS, *([job.get(name, "") for name in _COLUMNS] for job in found)])
    else:
        click.echo("There are no jobs.")
    return None


def _plain(job: "Job") -> dict[str, Any]:
    """A job's properties as JSON values. A result that is not JSON stays as it is."""
    fields: dict[str, Any] = json.loads(json.dumps(job.properties, default=str))
    with suppress(KeyError, TypeError, ValueError):
        fields["result"] = from_json(fields["result"])
    return fields
