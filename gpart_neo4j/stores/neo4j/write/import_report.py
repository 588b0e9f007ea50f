"""Where the database and an import's files differ, as counts and as entries for `leftOut`."""

from dataclasses import dataclass, field

from gpart_neo4j.graph import Mask
from gpart_neo4j.stores.neo4j.write.import_matching import EdgeMatch
from gpart_neo4j.stores.neo4j.write.imported import Imported


@dataclass(frozen=True)
class Differences:
    """The fields of `ImportResult` that compare the files with what was stored before."""

    nodes_updated: int = 0
    relationships_updated: int = 0
    nodes_differing: int = 0
    relationships_differing: int = 0
    nodes_not_in_source: int = 0
    relationships_not_in_source: int = 0
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, before: Imported, nodes: Mask, edges: EdgeMatch, updated: Mask, overwrite: bool
    ) -> "Differences":
        """`nodes` masks those that differed from their rows, and `updated` the edges set."""
        tables, kept_edges = before.source.tables, edges.differs & ~updated
        kept_nodes = nodes & (not overwrite)
        other_nodes = before.stored_nodes - int(before.has_node.sum())
        other_edges = max(0, before.stored_edges - int(edges.is_stored.sum()))
        kept, left_out = "the stored values differ and were kept", {}
        if count := int(kept_nodes.sum()):
            first = tables.where_node(int(kept_nodes.argmax()))
            left_out[f"the values of {_counted(count, 'node')}"] = (
                f"{kept}, first at {first}. Pass `overwrite` to update them"
            )
        if count := int(kept_edges.sum()):
            first = tables.where_edge(int(kept_edges.argmax()))
            way_out = (
                "Several with the same ends could be meant. Pass"
                if overwrite
                else "Pass `overwrite` to update them, or"
            )
            left_out[f"the values of {_counted(count, 'relationship')}"] = (
                f"{kept}, first at {first}. {way_out} `append` to add the rows beside them"
            )
        for count, kind in ((other_nodes, "stored node"), (other_edges, "stored relationship")):
            if count:
                left_out[_counted(count, kind)] = "not in the source, and left in the database"
        if count := int(edges.is_beside.sum()):
            first = tables.where_edge(int(edges.is_beside.argmax()))
            left_out[_counted(other_edges, "stored relationship")] = (
                "not in the source, and left in the database. Beside those with the same ends and "
                f"other values, the import added {_counted(count, 'row')}, first at {first}"
            )
        return cls(
            nodes_updated=int((nodes & overwrite).sum()),
            relationships_updated=int(updated.sum()),
            nodes_differing=int(kept_nodes.sum()),
            relationships_differing=int(kept_edges.sum()),
            nodes_not_in_source=other_nodes,
            relationships_not_in_source=other_edges,
            left_out=left_out,
        )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
