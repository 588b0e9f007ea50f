"""Setting node properties in batches, but not where someone else has set them meanwhile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.write.batch_writer import CONFLICT, BatchWriter, rows_per_batch


class Setting(NamedTuple):
    """What to write to one property. The arrays have a row for each node."""

    name: str
    values: Column
    is_wanted: Mask
    held: Column | None
    """What the nodes held when they were read. With `None`, any value is replaced."""


class Settled(NamedTuple):
    """What became of the nodes and the values that were sent."""

    tried: int
    reached: int
    written: int
    is_edited: list[Mask]
    """For each setting, the nodes that keep a value which someone set after they were read."""


def set_properties(
    batches: BatchWriter, nodes: KeyedNodes, settings: Sequence[Setting], threads: int
) -> Settled:
    """Write the wanted values. Another's value stays theirs, even if it equals the one sent."""
    rows = np.flatnonzero(np.logical_or.reduce([own.is_wanted for own in settings]))
    lists: dict[str, Column] = {}
    locks, edits, quick, careful = [], [], [], []
    for number, own in enumerate(settings):
        # With its name as a parameter, a new property needs no new plan. Such a SET also locks
        # the node before it reads, and so waits for a transaction that has changed it.
        stored, value, held = f"n[$name{number}]", f"value{number}", f"held{number}"
        lists[value] = _only_wanted(own.values, own.is_wanted, rows)
        is_edit = "false"
        if own.held is not None:
            harmless = [
                f"{stored} IS NULL",
                f"{value} IS NULL",
                f"$isRepeat AND {stored} = {value}",
            ]
            if columns.present(own.held[rows]).any():
                lists[held] = _only_wanted(own.held, own.is_wanted, rows)
                harmless.append(f"{stored} = {held}")
            cases = " ".join(f"WHEN {each} THEN false" for each in harmless)
            is_edit = f"CASE {cases} ELSE true END"
        otherwise = f"ELSE coalesce({value}, {stored}) END"
        quick.append(f"SET {stored} = CASE WHEN {is_edit} THEN {CONFLICT} {otherwise}")
        locks.append(f"SET {stored} = {stored}")
        edits.append(f"{is_edit} AS isEdit{number}")
        careful.append(f"SET {stored} = CASE WHEN isEdit{number} THEN {stored} {otherwise}")

    start = f"WITH n, {', '.join(f'${name}[i] AS {name}' for name in lists)}"
    numbers = range(len(settings))
    names: dict[str, Any] = {f"name{n}": own.name for n, own in enumerate(settings)}
    counts = f"count(*), {' + '.join(f'count(value{n})' for n in numbers)}"
    edited = ", ".join(f"collect(CASE WHEN isEdit{n} THEN id(n) END)" for n in numbers)
    found = batches.write(
        "Writing",
        f"{start} {' '.join(quick)}",
        len(rows),
        {"n": nodes[rows]},
        lambda batch: names | {key: columns.as_list(own[batch]) for key, own in lists.items()},
        returns=counts,
        # Telling which nodes were edited takes a second SET for each, and is seldom needed.
        on_conflict=(
            f"{start} {' '.join(locks)} WITH *, {', '.join(edits)} {' '.join(careful)}",
            f"{counts}, {edited}",
        ),
        threads=threads,
        batch_size=rows_per_batch(lists.values()),
    )
    edited_ids = [[i for row in found if len(row) > 2 for i in row[2 + n]] for n in numbers]
    return Settled(
        len(rows),
        sum(row[0] for row in found),
        sum(row[1] for row in found) - sum(map(len, edited_ids)),
        [np.isin(nodes.ids, ids) for ids in edited_ids],
    )


def _only_wanted(column: Column, is_wanted: Mask, rows: Integers) -> Column:
    if is_wanted[rows].all():
        return column[rows]
    return np.where(is_wanted[rows], column[rows].astype(object), np.array(None))
