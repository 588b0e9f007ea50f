"""Names for node types and relations that PyG's `to_hetero` can use.

It builds variables and attributes out of them, whereas a label in Neo4j can be any text. A name
changes only if it could fail there, or be mistaken for another.
"""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence

from torch import nn
from torch_geometric.nn.to_hetero_transformer import key2str


def node_type_names(
    label_sets: Sequence[Sequence[str]], in_degrees: Sequence[int], reserved: Iterable[str]
) -> list[str]:
    """A distinct name for each set of labels, given how many edge types end at each."""
    wanted = ["_".join(labels) or "Node" for labels in label_sets]
    names = [key2str(_in_ascii(name)) for name in wanted]
    taken = {*reserved, *dir(nn.ModuleDict()), *keyword.kwlist}

    def variables(name: str, in_degree: int) -> set[str]:
        """`to_hetero` calls what the type `A` receives `A1`, `A2`..., and their sums `A_1`..."""
        numbers = range(1, in_degree + 1) if in_degree > 1 else ()
        return {name, *(f"{name}{gap}{number}" for gap in ("", "_") for number in numbers)}

    def precedence(i: int) -> tuple[bool, bool, int]:
        """The label `A_B` keeps that name before `A B` does, or the pair of `A` and `B`."""
        return names[i] != wanted[i], len(label_sets[i]) != 1, len(names[i])

    for i in sorted(range(len(names)), key=precedence):
        while variables(names[i], in_degrees[i]) & taken:
            names[i] += "_node"
        taken |= variables(names[i], in_degrees[i])
    return names


def relation_names(types: Sequence[str], reserved: Iterable[str]) -> list[str]:
    """A distinct name for each relationship type."""
    names, taken = [*map(_in_ascii, types)], {*map(key2str, reserved)}
    for i in sorted(range(len(names)), key=lambda i: names[i] != types[i]):
        while key2str(names[i]) in taken:
            names[i] += "_rel"
        taken.add(key2str(names[i]))
    return names


def _in_ascii(name: str) -> str:
    """Drop accents, write other letters as code points, and signs as underscores.

    Spaces, hyphens and colons stay, since PyG's `key2str` replaces them in relations.
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(
        r"[^\w :-]", lambda m: f"u{ord(m[0]):04x}" if m[0].isalnum() else "_", plain, flags=re.ASCII
    )
