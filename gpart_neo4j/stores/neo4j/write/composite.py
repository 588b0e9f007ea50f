"""The text of `composite.cypher`, which joins shards into a composite database on Enterprise."""

from collections.abc import Iterable

from gpart_neo4j.graph.entities import (
    GENERATED_KEY,
    HOME_SHARD,
    MISSING,
    PROXY_LABEL,
    REPLICA_LABEL,
)
from gpart_neo4j.stores.neo4j.driver import cypher

# Names with a dot stay unquoted: Cypher 5 and Cypher 25 quote them in different ways.
_SETUP = """\
// On Neo4j Enterprise, run these statements in the system database. Then deploy the export, with
// --to neo4j://HOST/shard0 and so on, in the order of the numbers.
{databases}
CREATE COMPOSITE DATABASE sharded IF NOT EXISTS;
{aliases}

// The rest are queries for the database sharded, two for each label and its key.
// The first counts nodes. It skips the stand-ins for other shards' nodes, which have {home}.
// The second lists the neighbours of the node whose key is $key. Several shards may hold one.
"""
_QUERIES = """
UNWIND graph.names() AS shard
CALL (shard) {{
  USE graph.byName(shard)
  MATCH (n{label}) WHERE n.{key} IS NOT NULL AND n.{home} IS NULL
  RETURN count(n) AS own
}}
RETURN sum(own) AS nodes;

UNWIND graph.names() AS shard
CALL (shard) {{
  USE graph.byName(shard)
  MATCH (n{label} {{{key}: $key}})-[r]-(m)
  RETURN type(r) AS type, m {{.*, {home}: null, {missing}: null}} AS neighbour,
    COLLECT {{
      UNWIND labels(m) AS label WITH label WHERE NOT label IN {marks} RETURN label ORDER BY label
    }} AS labels
}}
RETURN DISTINCT type, labels, neighbour;
"""


def composite_statements(num_shards: int, keys: Iterable[tuple[str, str]]) -> str:
    """Spell the statements. `keys` pairs labels with their key properties."""
    names = [f"shard{number}" for number in range(num_shards)]
    setup = _SETUP.format(
        databases="\n".join(f"CREATE DATABASE {name} IF NOT EXISTS;" for name in names),
        aliases="\n".join(
            f"CREATE ALIAS sharded.{n} IF NOT EXISTS FOR DATABASE {n};" for n in names
        ),
        home=HOME_SHARD,
    )
    return setup + "".join(
        _QUERIES.format(
            label=cypher.any_of(filter(None, [label])),
            key=cypher.quote(key),
            home=HOME_SHARD,
            missing=MISSING,
            marks=[PROXY_LABEL, REPLICA_LABEL],
        )
        for label, key in sorted(keys) or [("", GENERATED_KEY)]
    )
