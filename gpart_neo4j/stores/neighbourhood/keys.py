"""Matching the keys that a user gave to the nodes that a store found for them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.graph.keys import Key, UntypedText
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import OutdatedResultError

_MAX_EXAMPLES = 10


class Candidate(NamedTuple):
    """A node whose key is a spelling of one that was asked for."""

    id: int
    key: Any
    labels: Sequence[str]


def spellings(key: Key) -> list[Key]:
    """The key, and then the same as a number if it is text, or as text if it is a number."""
    if not isinstance(key, str):
        return [key, str(key)]
    for kind in (int, float):
        with suppress(ValueError):
            # '007' is a code, and not the number 7.
            if str(number := kind(key)) == key and abs(number) < 2**63:
                return [str(key), number]
    return [str(key)]


def match(request: Request, candidates: Iterable[Candidate], key_name: str) -> list[int]:
    """The id of each key's target node, in the order of the keys, and each id once.

    A key that names no target node is an error, unless it comes from an earlier run's record.
    """
    targets: dict[Hashable, set[int]] = defaultdict(set)
    others: dict[Hashable, Candidate] = {}
    required = [own for own in (request.nodes.labels, request.target_labels) if own]
    for node in candidates:
        if all({*labels} & {*node.labels} for labels in required):
            targets[columns.identity(node.key)].add(node.id)
        else:
            others[columns.identity(node.key)] = node
    found, unknown = list[int](), list[Key]()
    for key in request.nodes.keys:
        fitting = [targets[each] for each in spellings(key) if each in targets]
        ids = set().union(*(fitting if isinstance(key, UntypedText) else fitting[:1]))
        if len(ids) > 1:
            raise UsageError(
                f"the key {columns.describe(key)} names {len(ids):,} nodes. Tell them apart with "
                "`target_node_labels`, or name a `key_property` whose values are unique."
            )
        found += ids
        unknown += [] if ids else [key]
    if unknown and not (found and request.inherits_keys):
        error = OutdatedResultError if request.inherits_keys else UsageError
        raise error(_why_unknown(unknown, others, required, key_name))
    return list(dict.fromkeys(found))


def _why_unknown(
    keys: Sequence[Key],
    others: dict[Hashable, Candidate],
    required: Sequence[Sequence[str]],
    key_name: str,
) -> str:
    for key in keys:
        if node := next((others[each] for each in spellings(key) if each in others), None):
            wanted = next(own for own in required[::-1] if not {*own} & {*node.labels})
            return (
                f"the key {columns.describe(key)} names a node that is not a target: it is "
                f"({''.join(f':{name}' for name in node.labels)}), and lacks the label "
                f"{' or '.join(map(repr, wanted))}."
            )
    listed = ", ".join(map(columns.describe, keys[:_MAX_EXAMPLES]))
    more = f" or {len(keys) - _MAX_EXAMPLES:,} more of the keys" * (len(keys) > _MAX_EXAMPLES)
    return f"no target node has the {key_name} {listed}{more}."
