"""Deciding which existing values a run may replace, and which it must keep."""

from collections.abc import Callable, Mapping

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.stores.neo4j.metadata.results.provenance import Provenance
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.request import NodeSelection
from gpart_neo4j.stores.results import Destination, ExistingValues, OutdatedResultError


def for_new_result(
    destination: Destination, found: Mapping[str, Provenance]
) -> dict[str, ExistingValues]:
    """Classify existing values for a new result, which replaces only gpart's of the same kind."""
    existing: dict[str, ExistingValues] = {}
    for column, own in found.items():
        is_own = _is_same_kind(own, column)
        is_edited = own.has_value & ~is_own & (not destination.overwrite)
        is_skipped = _without_answer(existing, own)
        nowhere = np.zeros_like(is_skipped)
        existing[column] = ExistingValues(
            own.values, is_own, is_edited & ~is_skipped, is_skipped, nowhere, nowhere
        )
    return existing


def require_only_edits(
    destination: Destination,
    selection: NodeSelection,
    found: Mapping[str, Provenance],
    labels: NodeLabels,
) -> None:
    """Refuse a property that has another use, where `for_new_result` would keep its values.

    Someone else's value is an edit if an earlier result on these nodes wrote to such labels.
    That includes a value from the user's own DataFrame.
    """
    for column, own in () if destination.overwrite else found.items():
        related = [
            (record, own.is_stale[number])
            for number, record in enumerate(own.records)
            if record.column == column
            and (record.nodes == selection or (own.listed_by == number).any())
        ]
        live = [each for record, is_stale in related if not is_stale for each in record.label_sets]
        is_edit = labels.alike(live) & ~own.live(Record.is_computed)[own.owner]
        if count := int((own.has_value & ~_is_same_kind(own, column) & ~is_edit).sum()):
            is_stale = any(is_stale for _, is_stale in related)
            raise UsageError(
                f"{count:,} nodes already have a {destination.properties[column]!r} that gpart's "
                f"{destination.operation} did not write"
                + (", as most values have changed since it last ran" if is_stale else "")
                + ". Write to another property, or pass `overwrite`."
            )


def for_update(
    destination: Destination,
    updated: Record,
    found: Mapping[str, Provenance],
    labels: NodeLabels,
    lists: Callable[[Record, Integers], Mask],
) -> dict[str, ExistingValues]:
    """Classify existing values for `sync`.

    It skips the nodes of newer results, and the labels that have their own property of that name.
    A probability that the result wrote stays its own where another has taken the class.
    """
    existing: dict[str, ExistingValues] = {}
    for column, own in found.items():
        is_mine = own.live(lambda record: record.origin == updated.origin)
        label_sets = [
            each for r in own.records if r.origin == updated.origin for each in r.label_sets
        ]
        # A value from the user's own DataFrame is an edit like any other.
        is_gparts = own.live(Record.is_computed)[own.owner]
        is_taken = is_gparts & ~_is_same_kind(own, column)
        tried = destination.dry_run.nodes.get(destination.properties[column], {})
        is_taken |= _of_newer_results(own, updated, tried)
        is_skipped = is_taken | _without_answer(existing, own, is_mine[own.owner])
        has_other_use = own.has_value & ~is_gparts & ~labels.alike(label_sets) & ~is_skipped
        is_skipped |= np.isin(labels.code, labels.code[has_other_use])
        if not (is_mine.any() or destination.overwrite):
            if not existing:
                raise OutdatedResultError(
                    f"most values of {destination.properties[column]!r} are no longer those that "
                    "gpart wrote. Pass `overwrite` to replace them."
                )
            is_skipped[:] = True
        is_edited = own.has_value & ~is_gparts & ~is_skipped & (not destination.overwrite)
        is_lost = is_taken & lists(updated, own.ids) if is_taken.any() else is_taken
        existing[column] = ExistingValues(
            own.values, is_mine[own.owner], is_edited, is_skipped, is_taken, is_lost
        )
    return existing


def _of_newer_results(own: Provenance, updated: Record, tried: Mapping[str, Integers]) -> Mask:
    """Mask the nodes of newer results. Those that a dry run has `tried` have their next nodes."""
    is_newer = own.live(lambda r: _outranks(r, updated) and r.origin not in tried)
    is_taken: Mask = own.is_selected & is_newer[own.listed_by]
    if tried:
        is_taken |= np.isin(own.ids, np.concatenate([*tried.values()]))
    return is_taken


def _without_answer(
    existing: Mapping[str, ExistingValues], own: Provenance, is_mine: Mask | np.bool_ = np.False_
) -> Mask:
    """Mask the nodes whose class this run does not write, and which so get no probability.

    Those whose probability `is_mine` do get one, if their class belongs to another result.
    """
    if not (classes := next(iter(existing.values()), None)):
        return np.zeros_like(own.has_value)
    return classes.is_edited | (classes.is_skipped & ~(classes.is_taken & is_mine))


def _is_same_kind(own: Provenance, column: str) -> Mask:
    return own.live(lambda record: record.column == column)[own.owner]


def _outranks(record: Record, other: Record) -> bool:
    is_newer = (record.created, record.origin) > (other.created, other.origin)
    return is_newer and record.is_computed() and record.state != "superseded"
