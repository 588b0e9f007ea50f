"""The graph of an export that has one table of nodes and one of relationships."""

from dataclasses import replace

from gpart_neo4j.stores.files.delimited.cells import as_keys
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.typed_header import END, ID, START, TYPE, free_key_name


def joined_by_keys(nodes: Sheet, edges: Sheet) -> tuple[list[NodeSheet], list[EdgeSheet]]:
    """The graph of two sheets that name their structure as `neo4j-admin` does, with `:ID`."""
    key = free_key_name(nodes.table.column_names)
    nodes = nodes.with_column(ID, as_keys(nodes.table[ID]))
    nodes = replace(nodes, table=nodes.table.rename_columns({ID: key}))
    for end in (START, END):
        edges = edges.with_column(end, as_keys(edges.table[end]))
    typed_by = TYPE if TYPE in edges.table.column_names else None
    return [NodeSheet(nodes, key)], [EdgeSheet(edges, START, END, typed_by)]
