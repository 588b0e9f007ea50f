"""Naming the values of earlier runs that a write leaves in place, since they look like its own."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.neo4j.metadata.results import records
from gpart_neo4j.stores.neo4j.metadata.results.provenance import Provenance, ProvenanceReader
from gpart_neo4j.stores.request import NodeSelection
from gpart_neo4j.stores.results import Destination


def leftovers(
    reader: ProvenanceReader,
    destination: Destination,
    selection: NodeSelection,
    ids: Integers,
    found: Mapping[str, Provenance],
) -> Iterator[tuple[str, str]]:
    """Entries for `left_out`, for a write to the nodes `ids` whose properties are as `found`."""
    # Whoever names nodes one by one expects the others to stay as they are.
    if not (destination.is_partial or selection.keys):
        for column, name in destination.properties.items():
            if count := _unselected(reader, destination, selection, ids, found[column]):
                reason = f"they are not selected, so they keep the {name!r} of an earlier run"
                yield f"{count:,} nodes", reason
    is_rerun = not destination.updates and any(own.records for own in found.values())
    if is_rerun and destination.has_extras:
        for name in _unwritten_extras(reader, destination, ids):
            reason = "this run does not write it, so it keeps the values of an earlier answer"
            yield name, f"{reason}. Write it again, or remove it"


def _unselected(
    reader: ProvenanceReader,
    destination: Destination,
    selection: NodeSelection,
    ids: Integers,
    found: Provenance,
) -> int:
    """Count the values outside `ids` of the results that this run continues or overlaps."""
    if len(found.ids) == len(ids):
        return 0
    if destination.updates:
        if any(record.origin != destination.updates for record in found.records):
            return 0  # The same sync may be about to give those nodes to another result.
        is_related = found.live(lambda record: True)
    else:
        is_related = found.live(
            lambda r: r.is_computed() and (r.nodes == selection or reader.lists_any(r, ids))
        )
    return int((is_related[found.owner] & ~np.isin(found.ids, ids, assume_unique=True)).sum())


def _unwritten_extras(
    reader: ProvenanceReader, destination: Destination, ids: Integers
) -> list[str]:
    """The properties, such as a probability, that went with an earlier answer on these nodes."""
    written = [*destination.properties.values()]
    earlier = {
        record.property
        for record in records.read(reader.connection)
        if record.property not in written
        and record.configuration.get("writeProperty") in written
        and reader.lists_any(record, ids)
    }
    return sorted(earlier)
