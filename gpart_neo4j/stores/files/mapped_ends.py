"""Which columns of a mapped table of relationships hold the keys of which label."""

from collections.abc import Sequence

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import column_roles, key_lookup
from gpart_neo4j.stores.files.mapping_keys import RelationshipEntry
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet


def are_named(cells: Sequence[str], entry: RelationshipEntry, nodes: Sequence[NodeSheet]) -> bool:
    """Whether a row has names for both ends, and so is a header."""
    keys = [column_roles.folded(f"{label}id") for label in (entry.source, entry.target)]
    if [*map(column_roles.folded, cells[:2])] == keys:  # As in LDBC's Person.id|Person.id.
        return True
    given = (entry.source_column, entry.target_column)
    names = [None if own and own.isdecimal() else own for own in given]
    return bool(column_roles.end_pairs(cells, columns(cells, names, entry, nodes)))


def columns(
    names: Sequence[str],
    given: Sequence[str | None],
    entry: RelationshipEntry,
    nodes: Sequence[NodeSheet],
) -> FileOptions:
    """The ends' columns as keys: those `given`, and those named after a label or its key."""
    keys = {own.space: own.key for own in nodes}
    has_own_keys = keys.get(entry.source) != keys.get(entry.target)
    others = [name for name in names if name not in given]

    def column_of(label: str) -> str | None:
        usual = [f"{label}id", label, *filter(None, [keys.get(label)] * has_own_keys)]
        return column_roles.named(others, None, map(column_roles.folded, usual), "")

    source, target = given[0] or column_of(entry.source), given[1] or column_of(entry.target)
    is_settled = (source and target) or not column_roles.end_pairs(names, FileOptions())
    if not is_settled or source == target or entry.source == entry.target:
        source, target = given
    return FileOptions(source_column=source, target_column=target)


def require_no_contrary_name(
    names: Sequence[str], entry: RelationshipEntry, nodes: Sequence[NodeSheet], table: str
) -> None:
    """Refuse a position that gives one end the column which is named after the other's label."""
    position = {name: str(number) for number, name in enumerate(names, 1)}
    named = columns(names, (None, None), entry, nodes)
    for label, given, contrary in (
        (entry.source, entry.source_column, named.target_column),
        (entry.target, entry.target_column, named.source_column),
    ):
        if contrary and given == position[contrary]:
            raise UsageError(
                f"the mapping has the keys of {label} in column {given} of {table}, which is "
                f"{contrary!r}. Give 'sourceColumn' and 'targetColumn' by name."
            )


def require_one_direction(edges: EdgeSheet, nodes: Sequence[NodeSheet]) -> None:
    """Refuse ends that only their position has given a label, if they also fit when swapped."""

    def fits(column: str, label: str | None) -> bool:
        keys = [own.sheet.table[own.key] for own in nodes if own.space == label]
        if not keys:
            return True
        ends = edges.sheet.table[column].drop_null()
        try:
            return bool(key_lookup.rows_of(ends, key_lookup.joined(keys)).min(initial=0) >= 0)
        except pa.ArrowException:
            return False

    source, target = edges.source_space, edges.target_space
    if source == target or not len(edges.sheet.table):
        return
    if fits(edges.source, target) and fits(edges.target, source):
        raise UsageError(
            f"{edges.sheet.name} does not say which of its columns {edges.source!r} and "
            f"{edges.target!r} holds the keys of {source}, and which those of {target}. "
            f"Give 'sourceColumn' for {source}."
        )
