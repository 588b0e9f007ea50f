"""`gpart demo`: partition and classify a small graph in the embedded server."""

from contextlib import closing
from textwrap import indent
from typing import TYPE_CHECKING

import click

from gpart_neo4j.cli.demo_shards import demo_shards
from gpart_neo4j.cli.printing import print_table
from gpart_neo4j.operations.classify import CLASSIFY
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.partition import PARTITION
from gpart_neo4j.server import EmbeddedServer

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

_NEXT = """
The graph stays in the embedded server. To go on:

  gpart server start
  gpart partition --node-labels Digit --parts 10 --write-property partitionId
  gpart evaluate --node-labels Digit --partition-property truth
  gpart results

For your own database, set NEO4J_URI, NEO4J_USERNAME and NEO4J_PASSWORD."""


@click.group(commands=[demo_shards], invoke_without_command=True)
@click.pass_context
def demo(ctx: click.Context) -> None:
    """Partition and classify a small real graph, in a Neo4j that gpart runs itself."""
    if ctx.invoked_subcommand:
        return
    from gpart_neo4j.stores.neo4j.driver.address import Address
    from gpart_neo4j.stores.neo4j.driver.connection import Connection
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

    server = EmbeddedServer()
    was_running, had_worker = server.status(), server.worker.status()
    try:
        # Spelt out in full, so that no NEO4J_ variable can point the demo elsewhere.
        address = Address(server.start().uri, (server.username, server.password()))
        with closing(Neo4jStore(Connection.open(address))) as store:
            if not server.worker.status():
                server.worker.start([])
            _show(store)
    finally:
        if not had_worker:
            server.worker.stop()
        if not was_running:
            server.stop()
    click.echo(_NEXT)


def _show(store: "Neo4jStore") -> None:
    from gpart_neo4j.datasets.digits import digits
    from gpart_neo4j.stores.neo4j import demo as queries
    from gpart_neo4j.stores.neo4j.write.import_source import Source
    from gpart_neo4j.stores.neo4j.write.importer import load

    tables, context = digits(), Context(store, identify=None)
    load(store.connection, Source.of(tables, "Digit", "LOOKS_LIKE"), overwrite=False)
    click.echo(
        f"Loaded {len(tables.nodes):,} handwritten digits, each linked to those most like it. "
        f"{tables.nodes['digit'].null_count:,} have their label hidden.\n"
    )

    cut = PARTITION(context, {"node_labels": "Digit", "parts": 4, "write_property": "partitionId"})
    click.echo(
        f"Partitioned them into parts of {', '.join(map(str, cut.part_sizes))} nodes. "
        f"{cut.edge_cut:,} of {cut.relationship_count:,} relationships are cut.\n"
    )

    keys = {
        "node_labels": "Digit",
        "target_property": "digit",
        "feature_properties": "pixels",
        "write_property": "predicted",
        "predicted_probability_property": "confidence",
    }
    test = CLASSIFY(context, keys).metrics["test"]
    ((hidden, right),) = store.connection.read(queries.HIDDEN_SCORE)
    click.echo(
        f"Classified them. Held-out accuracy is {test['accuracy']:.1%}, where the commonest digit "
        f"would score {test['baseline_accuracy']:.1%}.\n"
        f"Of the {hidden:,} hidden labels, {right:,} ({right / hidden:.1%}) were recovered.\n\n"
        f"The answers are now node properties:\n\n{indent(queries.SAMPLE, '  ')}\n"
    )
    sample = store.connection.read(queries.SAMPLE)
    print_table([sample[0].keys(), *sample])
    click.echo(f"\nCypher can run every operation too:\n\n{indent(queries.CALL, '  ')}\n")
    called = store.connection.write(queries.CALL)
    print_table([called[0].keys(), *called])
