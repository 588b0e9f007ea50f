"""What export, load and verify share: a shard's schema, and what an export leaves out."""

from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING

from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.stores.neo4j.write import definitions
from gpart_neo4j.stores.neo4j.write.definitions import Definition

if TYPE_CHECKING:
    from gpart_neo4j.sharding.archive import Archive


def source_schema(archive: "Archive") -> list[Definition]:
    return list(map(Definition.parse, archive.manifest["schema"]))


def shard_schema(archive: "Archive", shard: int) -> tuple[list[Definition], list[LeftOut]]:
    """The shard's constraints and indexes, and those of the source's that cannot hold on it."""
    from gpart_neo4j.sharding.version1 import proxy_keys

    source = source_schema(archive)
    if archive.version > 1:
        return [*source, *map(Definition.parse, archive.manifest["keyIndexes"])], []
    is_demanding = any(d.on_nodes and d.on_nodes.is_required for d in source)
    nodes = archive.nodes(shard) if is_demanding else ()
    kept, reasons = definitions.compatible_with_proxies(source, proxy_keys(nodes))
    return kept, as_left_out(reasons)


def exported_labels(archive: "Archive", shard: int) -> list[str]:
    """The labels of the export's nodes. Version 1 does not list them, so the shard's stand in."""
    if archive.version > 1:
        return list(archive.manifest["labels"])
    listed = (labels for batch in archive.nodes(shard) for labels in batch.label_sets()[0])
    return sorted(set(chain.from_iterable(listed)))


def not_exported(labels: Mapping[str, int], types: Mapping[str, int]) -> list[LeftOut]:
    """Describe the counts of `EntityReader.count_others`."""
    unselected = "{:,} nodes with this label are outside the export's selection"
    cut_off = "{:,} relationships of this type have an end outside the export's selection"
    return [
        LeftOut(name=name or "(no label)", reason=reason.format(count))
        for counts, reason in [(labels, unselected), (types, cut_off)]
        for name, count in sorted(counts.items())
    ]


def as_recorded(archive: "Archive") -> list[LeftOut]:
    """Return what the manifest lists as left out. Version 1 records only its selection."""
    manifest = archive.manifest
    if "leftOut" in manifest:
        return list(manifest["leftOut"])
    selection = " and ".join(repr(manifest[k]) for k in ("nodeLabels", "nodeQuery") if manifest[k])
    return as_left_out(
        {"other nodes": f"the export selected only {selection}"} if selection else {}
    )


def as_left_out(reasons: Mapping[str, str]) -> list[LeftOut]:
    return [LeftOut(name=name, reason=reason) for name, reason in reasons.items()]


def without_repeats(*lists: list[LeftOut]) -> list[LeftOut]:
    """Concatenate the lists, dropping repeated entries."""
    return list({(e["name"], e["reason"]): e for e in chain(*lists)}.values())
