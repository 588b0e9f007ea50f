"""The labels that an import gives its nodes, and the uniqueness constraints that hold on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gpart_neo4j.graph import Mask, columns
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.files.tables import Tables

_MAX_CONSTRAINED_LABELS = 100
"""With more labels than this, only the key labels get a constraint, since each makes an index."""


@dataclass(frozen=True)
class Labelling:
    """A graph in which every node has a label under which its key is unique."""

    tables: Tables
    """The graph, with the labels that the import adds."""
    shared: str | None
    """The label that the import adds to every node, if it adds one."""
    key_labels: list[str]
    """For each node sheet, the label that its keys belong to."""
    constraints: list[tuple[str, str]]
    """Each label with a property that is the key of its nodes. The key labels come first."""

    @classmethod
    def of(cls, tables: Tables, label: str, is_default: bool) -> "Labelling":
        """Add `label` to every node. If it `is_default`, do so only where the keys need it."""
        sheets = tables.node_sheets
        own = [_own_key_label(tables, number) for number in range(len(sheets))]
        shared = None if is_default and all(own) else label
        tables = _adding(tables, [shared] * len(sheets))
        key_labels = [
            name or (label if _is_key(tables, label, sheet.key) else f"{label}_{number}")
            for number, (name, sheet) in enumerate(zip(own, sheets, strict=True), 1)
        ]
        tables = _adding(tables, [*key_labels])
        needed = [(name, sheet.key) for name, sheet in zip(key_labels, sheets, strict=True)]
        others = [*_constraints(tables)] if len(tables.labels) <= _MAX_CONSTRAINED_LABELS else []
        return cls(tables, shared, key_labels, [*dict.fromkeys(needed + others)])

    @property
    def key_rules(self) -> KeyRules:
        """A rule for each key property, in the order of `Tables.key_names`."""
        return KeyRules(
            tuple(
                (tuple(label for label, key in self.constraints if key == name), name)
                for name in self.tables.key_names
            )
        )

    def left_out(self) -> dict[str, str]:
        """The labels that get no constraint. A run that selects by one of them finds no keys."""
        bare = sorted(self.tables.labels.keys() - {label for label, _ in self.constraints})
        if len(self.tables.labels) > _MAX_CONSTRAINED_LABELS:
            reason = f"with over {_MAX_CONSTRAINED_LABELS} labels, only the keys' own get one"
            return {f"uniqueness constraints on {len(bare):,} labels": reason}
        reason = "no property tells all nodes with this label apart"
        return {f"a uniqueness constraint on {label}": reason for label in bare}


def _own_key_label(tables: Tables, number: int) -> str | None:
    """A label from the files that all nodes of a sheet have, and under which its keys are unique.

    The only table of a graph goes by the import's label, whatever its column `:LABEL` holds.
    """
    sheet = tables.node_sheets[number]
    codes = np.unique(tables.label_code[tables.sheet_code == number]).tolist()
    sets = [{*tables.label_sets[code]} for code in codes]
    common = set.intersection(*sets) if sets and len(tables.node_sheets) > 1 else set()
    fitting = (n for n in (*sheet.labels, *sorted(common)) if _is_key(tables, n, sheet.key))
    return next(fitting, None)


def _constraints(tables: Tables) -> Iterator[tuple[str, str]]:
    for name in tables.key_names:
        keyed = tables.is_keyed_by(name)
        for label, has in tables.labels.items():
            if (has & keyed).any() and _is_key(tables, label, name):
                yield label, name


def _is_key(tables: Tables, label: str, name: str) -> bool:
    """Whether the nodes with a label have the property `name` only as a key, and each its own."""
    has: Mask = tables.labels.get(label, np.zeros(len(tables.nodes), np.bool_))
    holds = has & tables.nodes[name].is_valid().to_numpy()
    sheets = [tables.node_sheets[n] for n in np.unique(tables.sheet_code[holds]).tolist()]
    if any(sheet.key != name for sheet in sheets):
        return False
    if len({sheet.space for sheet in sheets}) <= 1:
        return True
    return len(np.unique(columns.digests(tables.keys[holds]))) == int(holds.sum())


def _adding(tables: Tables, labels: list[str | None]) -> Tables:
    """Give the nodes of each sheet one more label."""
    count = len(tables.label_sets)
    both = tables.sheet_code.astype(np.int64) * count + tables.label_code
    used, code = np.unique(both, return_inverse=True)
    sets = [
        tuple(sorted({*filter(None, chain(tables.label_sets[own], [labels[sheet]]))}))
        for sheet, own in (divmod(each, count) for each in used.tolist())
    ]
    return replace(tables, label_sets=sets, label_code=code.astype(np.int32))
