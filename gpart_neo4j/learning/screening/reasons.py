"""Why an input was left out, in the words of a result."""

from collections.abc import Collection

from gpart_neo4j.features import MAX_AGGREGATE_COLUMNS, written_vectors
from gpart_neo4j.graph import Column, columns

Reasons = list[tuple[str, str]]
"""Names, each with the reason that it was left out."""

_MAX_TOKENS_NAMED = _MAX_TYPES_NAMED = 3
_USELESS = "so it can raise the score but not help the answers"
LEAK = (
    "it is a leak: labelled target nodes have it, and it is absent or constant on nearly all the "
    f"unlabelled ones, {_USELESS}"
)
CONTEXT_LEAK = (
    "it is a leak: the neighbours of labelled target nodes have it, and it is absent or constant "
    f"around nearly all the unlabelled ones, {_USELESS}"
)
RELATIONSHIP_LEAK = (
    "it is a leak: those of labelled target nodes have it, and it is absent or constant on those "
    f"of nearly all the unlabelled ones, {_USELESS}"
)
RANGE_LEAK = (
    "it is a leak: labelled target nodes of one class have numbers in it that lie beyond those of "
    f"all the unlabelled ones, {_USELESS}"
)
AGGREGATE_LEAK = (
    "it is a leak: it is a mean, sum, count or extreme of the targets of the labelled nodes next "
    f"to it, {_USELESS}"
)
NOTHING_TO_LEARN = (
    "it has nothing to learn from: its values are bytes, empty, or all unlike each other"
)
RESTATES = "it restates the target"
SPLIT = "it holds a split into train, val and test"
TOO_WIDE = f"it did not fit into the {MAX_AGGREGATE_COLUMNS} columns for relationship properties"


def is_leak(reason: str) -> bool:
    return _USELESS in reason


def no_encoder(values: Column) -> str:
    """The reason for a property whose `values` no encoder was fitted to."""
    return written_vectors.why_unreadable(values) or NOTHING_TO_LEARN


def added_relationships(name: str) -> str:
    """The reason for a type whose leaking relationships stand out by their property `name`."""
    return (
        "it is a leak: labelled target nodes of one class have additional ones, whose "
        f"{name!r} lies beyond that of all the unlabelled nodes, {_USELESS}. Give those a type of "
        "their own, to learn from the rest"
    )


def relationships_of(types: Collection[str], limit: int = _MAX_TYPES_NAMED) -> str:
    """Such as ":PAID, :USES relationships". An empty text stands for no type."""
    named = sorted(f":{kind}" for kind in types if kind)
    more = f" and {len(named) - limit:,} more types" * (len(named) > limit)
    return f"{', '.join(named[:limit])} relationships{more}".strip()


def leaking_tokens(tokens: list[str], is_rest_used: bool) -> str:
    """The reason for a property whose `tokens` leak."""
    examples = ", ".join(map(columns.describe, tokens[:_MAX_TOKENS_NAMED]))
    if len(tokens) > _MAX_TOKENS_NAMED:
        examples += f" and {len(tokens) - _MAX_TOKENS_NAMED:,} more"
    return (
        f"{'part of it is a leak, and the rest is used' if is_rest_used else 'it is a leak'}: "
        f"labelled target nodes have {examples} in it, and the unlabelled ones hardly do, "
        f"{_USELESS}"
    )
