"""`gpart demo shards`: split a generated shop over two servers, and run its queries on them."""

import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import zip_longest
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from gpart_neo4j.cli.printing import print_table
from gpart_neo4j.errors import RefusedError
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.partition import PARTITION
from gpart_neo4j.operations.shard.deploy import SHARD_DEPLOY
from gpart_neo4j.operations.shard.export import SHARD_EXPORT
from gpart_neo4j.operations.sync import SYNC
from gpart_neo4j.runtime.folders import home_folder
from gpart_neo4j.shards import Shards
from gpart_neo4j.stores.neo4j import demo_shop as shop

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.driver.connection import Connection

_NEXT = """
The servers are stopped, and their data is deleted. To do the same with your own database:

  gpart partition --parts 2 --workload workload.json --write-property shard
  gpart shard export shards --partition-property shard
  gpart shard deploy shards --to neo4j://host0 --to neo4j://host1

Then query the shards with gpart shard query, or with gpart_neo4j.Shards in Python."""


@click.command("shards")
def demo_shards() -> None:
    """Split a generated shop over two servers that gpart runs itself, and query them."""
    from gpart_neo4j.server.scratch import scratch_servers

    # The servers would outlive a process that ends without unwinding.
    for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[name], signal.default_int_handler)
    folder = home_folder() / "demo-shards"
    with scratch_servers(folder, 3) as ((source, *shards), auth):
        show(source, shards, auth, folder / "export")
    click.echo(_NEXT)


def show(source_uri: str, shard_uris: Sequence[str], auth: Any, folder: Path) -> None:
    """Run the demo on empty databases."""
    from gpart_neo4j.stores.neo4j.driver.address import Address
    from gpart_neo4j.stores.neo4j.driver.connection import Connection
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

    with ExitStack() as stack:
        source = stack.enter_context(closing(Connection.open(Address(source_uri, auth))))
        context = Context(Neo4jStore(source), identify=None)
        export = {
            "folder": folder,
            "partition_property": "shard",
            "overwrite": True,
            "max_overhead": 0.15,
        }
        deploy = {"folder": folder, "to": shard_uris, "auth": auth}

        _partition(context, source, len(shard_uris))
        click.echo(
            "\n3. Exported the shards. Proxies and replicas stand in for the other's nodes.\n"
        )
        _print_rows(SHARD_EXPORT(context, export).shards)

        click.echo("\n4. Deployed and verified them, and compared sample calls with the source.\n")
        print_table(SHARD_DEPLOY(context, deploy).text_form().tables[-1])

        click.echo("\n5. The queries run on the shards unchanged, for any customer.")
        shards = stack.enter_context(Shards.connect(shard_uris, auth=auth))
        ids = shop.WELL_TRAVELLED
        for query in (shop.ORDERS, shop.TASTES):
            _call(shards, source, query, ids[0])
        far = (i for i in ids if shards.execute_query(shop.SUGGESTIONS, {"id": i}).shard_count > 1)
        _call(shards, source, shop.SUGGESTIONS, next(far, ids[0]))

        click.echo(f"\n6. What the shards cannot answer rightly is refused.\n\n  {shop.WRITE}\n")
        try:
            shards.execute_query(shop.WRITE, {"id": ids[0]})
        except RefusedError as error:
            click.echo(f"Refused: {error}")

        source.write(shop.NEW_ORDER, id=ids[0])
        SYNC(context, {})
        SHARD_EXPORT(context, export)
        sent = SHARD_DEPLOY(context, deploy)
        click.echo(
            "\n7. Writes go to the source. After a new order there, sync, export and deploy sent "
            f"only\n   the difference (nodes: {sum(s.nodes_changed for s in sent.shards):,}, "
            f"relationships: {sum(s.relationships_changed for s in sent.shards):,})."
        )
        _call(shards, source, shop.ORDERS, ids[0])


def _partition(context: Context, source: "Connection", parts: int) -> None:
    for statement in shop.SETUP:
        source.write(statement)
    samples = [{"id": i} for i in shop.SAMPLED]
    workload = [
        {"query": query, "frequency": frequency, "parameters": samples}
        for query, frequency in shop.FREQUENCIES.items()
    ]
    keys = {"workload": workload, "replicate_labels": "Category", "write_property": "shard"}
    cut = PARTITION(context, {"parts": parts, "concurrency": 1, **keys})
    click.echo(
        f"1. Generated a shop of {cut.node_count:,} customers, orders, products and categories.\n\n"
        f"2. Partitioned it for {len(workload)} queries of its application, into parts of "
        f"{' and '.join(f'{size:,}' for size in cut.part_sizes)} nodes."
    )


def _call(shards: Shards, source: "Connection", query: str, customer: int) -> None:
    """Print a query's rows from the shards, beside those from the source."""
    answer, expected = (
        shards.execute_query(query, {"id": customer}),
        source.read(query, id=customer),
    )
    click.echo(f"\n{indent(query, '  ')}\n\n  $id = {customer}, shards used: {answer.shard_count}")
    sides = ([", ".join(map(str, row)) for row in rows] for rows in (answer.records, expected))
    table = [("from the shards", "from the source"), *zip_longest(*sides, fillvalue="")]
    print_table([("", *row) for row in table])


def _print_rows(rows: Sequence[dict[str, Any]]) -> None:
    print_table([list(rows[0]), *(list(row.values()) for row in rows)])
