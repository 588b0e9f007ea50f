"""`gpart results`: list and remove the properties and relationships that gpart wrote."""

from typing import Any

import click

from gpart_neo4j.cli import source
from gpart_neo4j.cli.printing import print_json, print_table
from gpart_neo4j.stores.results import LINK_COLUMN


@click.command(params=[*source.database_options(), source.json_option()])
@click.argument(
    "action",
    type=click.Choice(["list", "remove"]),
    default="list",
    metavar="[list|remove NAME]",
)
@click.argument("name", required=False, metavar="")
def results(action: str, name: str | None, as_json: bool, **options: Any) -> None:
    """List the properties and relationship types that gpart wrote, or remove what it wrote."""
    if (action == "remove") != (name is not None):
        raise click.UsageError("use 'gpart results' or 'gpart results remove NAME'.")
    with source.opened(options) as store:
        if name is not None:
            is_type = {result.column for result in store.results(name)} == {LINK_COLUMN}
            removed = store.remove_result(name)
            if as_json:
                print_json(
                    {"relationshipsRemoved" if is_type else "nodePropertiesRemoved": removed}
                )
            else:
                click.echo(f"Removed {removed:,} {'relationships' if is_type else 'values'}.")
            return
        rows = [
            {
                "property": result.property,
                "operation": result.operation,
                "state": result.state,
                "nodeCount": result.node_count,
                "nodeLabels": result.nodes.target_labels or result.nodes.labels,
                "writtenAt": result.written_at,
                "nodeQuery": result.nodes.query,
                "keys": result.nodes.keys or None,
                "isRelationshipType": result.column == LINK_COLUMN,
                "configuration": result.configuration,
            }
            for result in store.results(check=True)
        ]
    if as_json:
        print_json(rows)
    elif rows:
        header = ["property", "operation", "state", "nodes", "labels", "written"]
        for row in rows:
            if row["isRelationshipType"]:
                row["property"] = f"[:{row['property']}]"
            row["operation"] = f"{row['operation']}{' by key' * bool(row['keys'])}"
        print_table([header, *([*row.values()][: len(header)] for row in rows)])
    else:
        click.echo("gpart has written nothing to this database.")
