"""`gpart shard`: the commands that turn a partition into databases."""

import click

from gpart_neo4j.cli.derive import command_for
from gpart_neo4j.cli.shard_query import query
from gpart_neo4j.operations.shard.deploy import SHARD_DEPLOY
from gpart_neo4j.operations.shard.export import SHARD_EXPORT
from gpart_neo4j.operations.shard.load import SHARD_LOAD
from gpart_neo4j.operations.shard.verify import SHARD_VERIFY

shard = click.Group(
    "shard",
    [command_for(step) for step in (SHARD_EXPORT, SHARD_DEPLOY, SHARD_LOAD, SHARD_VERIFY)],
    help="Turn a partition into databases.",
)
shard.add_command(query)
