"""Refusing a DataFrame whose key could mean nodes of several labels.

The rows' values cannot decide that: once a customer is deleted, its id fits only the supplier.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Integers, columns
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes

Labels = frozenset[str]


def require_one_label(
    connection: Connection,
    schema: Schema,
    keys: KeyRules,
    selected: Sequence[str],
    row_kinds: Iterable[tuple[tuple[str, ...], Labels]],
    is_from_result: bool,
) -> None:
    """Refuse unless each kind of row can only mean nodes of one label.

    A kind of row is the key columns that it fills, and the labels that it asks for. A result's
    rows hold each node's own key, so other uses of that property's name do not count for them.
    """

    @cache
    def holders(name: str) -> set[Labels]:
        found = connection.read(
            f"MATCH (n{cypher.any_of(selected)}) WHERE n.{cypher.quote(name)} IS NOT NULL"
            f" AND NOT n{cypher.any_of(schema.own_labels)} RETURN DISTINCT labels(n)"
        )
        return {frozenset(labels) for (labels,) in found}

    for names, wanted in row_kinds:
        ruled = {label for label, name in keys.pairs if name in names}
        if len(ruled) == 1 and (is_from_result or ruled == {*selected}):
            continue
        keyed = {label for label, name in schema.unique_keys if name in names}
        meanings = {own for name in names for own in holders(name)}
        if is_from_result:
            meanings = {own for own in meanings if own & keyed}
        else:  # The nodes that the rows were computed for may all be gone.
            emptied = keyed.intersection(selected or keyed).difference(*meanings)
            meanings |= {frozenset([label]) for label in emptied}
        meanings = {own for own in meanings if wanted <= own}
        if not _are_one_label(meanings, keyed, {*selected, *wanted}):
            raise _refusal(names, meanings)


def require_no_other_key(
    connection: Connection, names: Iterable[str], ids: Integers, labels: Sequence[str]
) -> None:
    """Refuse rows that seem to be about something else, and only to refer to the nodes `ids`.

    `names` are the columns that look like a key. One that those nodes lack is the sign.
    """
    for name in names:
        (stored,) = nodes.evaluate(connection, ids, [f"n.{cypher.quote(name)}"], "Reading keys")
        if not columns.present(stored).any():
            raise UsageError(
                f"the frame's rows seem to go by {name!r}, but a later column names "
                f":{':'.join(labels)} nodes, which have no {name!r}. Pass `node_labels` if you "
                "mean those nodes, or else the `key_property`."
            )


def _are_one_label(meanings: Collection[Labels], keyed: set[str], named: set[str]) -> bool:
    """Whether the label sets share a label. Where constraints apply, it must be theirs or named."""
    if len(meanings) <= 1:
        return True
    shared, keyed = frozenset.intersection(*meanings), keyed.intersection(chain(*meanings))
    return bool(shared & keyed or (len(keyed) <= 1 and shared & (named if keyed else shared)))


def _refusal(names: Sequence[str], meanings: Iterable[Labels]) -> UsageError:
    kinds = " or ".join(
        sorted(":" + ":".join(sorted(own)) if own else "unlabelled" for own in meanings)
    )
    several = len(names) > 1
    return UsageError(
        f"the frame's {' and '.join(map(repr, names))} could name {kinds} nodes. Pass the one "
        f"label that you mean as `node_labels`{', or the one column as `key_property`' * several}."
        f" For rows of several labels, add a {LABEL_COLUMN!r} column."
    )
