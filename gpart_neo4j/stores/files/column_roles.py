"""Which columns of a plain table hold the keys, the ends and the type, by their usual names."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import product

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.stores.files.options import FileOptions

type Sample = Callable[[str], Sequence[object]]
"""Gives the first values of a column."""

_ENDS = [
    *product(["source", "src"], ["target", "destination", "dest", "dst", "tgt", "trg"]),
    *(("from", "to"), ("start", "end"), ("origin", "destination"), ("u", "v")),
    *(("head", "tail"), ("subject", "object")),
    *(("node1", "node2"), ("id1", "id2"), ("nodea", "nodeb")),
]
_END_SUFFIXES = ("", "id", "node", "nodeid")
_AMBIGUOUS = {"from", "to", "start", "end", "u", "v", "head", "tail", "subject", "object"}
"""Names of ends that also name other things, such as the bounds of a period."""
_ROW_NAMES = ("", "id", "edgeid", "index", "unnamed:0")
# A date, a time of day, a year, or Unix time.
_TIME = re.compile(
    r"(\d{4}[-/]\d\d?\b|\d\d?[-/. ]\w+[-/. ]\d{4}\b|\d\d?:\d\d(?!:\d\d:)\b).*"
    r"|((19|20)\d\d|1\d{9}(\d{3})?)(\.0)?"
)
KEYS = ("id", "nodeid", "vertexid", "node", "vertex", "key", "name")
TYPES = ("type", "relation", "predicate", "relationship", "rel", "relationshiptype", "edgetype")


def end_pairs(header: Sequence[str], options: FileOptions) -> list[tuple[str, str]]:
    """The pairs of columns that may be the source and the target."""
    spelt = {folded(name): name for name in reversed(header)}
    pairs = [
        (
            options.source_column or spelt.get(source + suffix),
            options.target_column or spelt.get(target + suffix),
        )
        for source, target in _ENDS
        for suffix in _END_SUFFIXES
    ]
    found = [(a, b) for a, b in dict.fromkeys(pairs) if a and b and a in header and b in header]
    return found[:1] if found and found[0] == pairs[0] else found


def ends(
    header: Sequence[str], options: FileOptions, table: str, sample: Sample = lambda name: ()
) -> tuple[str, str]:
    """The source's column and the target's. Of two columns, the first is the source."""
    for given in (options.source_column, options.target_column):
        named(header, given, (), table)
    pairs = [own for own in end_pairs(header, options) if _is_clear(own, header, options, sample)]
    # pandas and R save the rows' numbers first, with no name.
    if len(header) == 3 and not header[0] and "".join(map(str, sample(""))).isdigit():
        header = header[1:]
    is_pair = len(header) == 2 and all(header)
    is_keyed = options.source_column or options.target_column
    # A table with an id is more likely one of nodes.
    if not pairs and is_pair and (is_keyed or not named(header, None, KEYS, table)):
        is_reversed = header[1] == options.source_column or header[0] == options.target_column
        pairs = [(header[1], header[0]) if is_reversed else (header[0], header[1])]
    if len(pairs) != 1 or pairs[0][0] == pairs[0][1]:
        raise UsageError(
            f"{table} has the columns {listed(header)}. Name each relationship's two ends with "
            "`source_column` and `target_column`."
        )
    return pairs[0]


def edge_roles(
    header: Sequence[str], options: FileOptions, table: str, has_nodes: bool, sample: Sample
) -> tuple[str, str, str | None]:
    """The source's column, the target's, and the type's if there is one."""
    source, target = ends(header, options, table, sample)
    # Beside a table of nodes and ends with these names, any other column is a property.
    is_standard = has_nodes and (source.lower(), target.lower()) == ("source", "target")
    others = [name for name in header if name not in (source, target)]
    usual = TYPES[: 1 if is_standard else None]
    return source, target, named(others, options.type_column, usual, table)


def named(header: Sequence[str], given: str | None, usual: Iterable[str], table: str) -> str | None:
    """The column that a key names, or else the first that has a usual name."""
    if given and given not in header:
        raise unknown_name(f"{table} has no column", given, header)
    spelt = {folded(name): name for name in reversed(header)}
    return given or next((spelt[name] for name in usual if name in spelt), None)


def listed(cells: Sequence[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in cells[:8]) + ", ..." * (len(cells) > 8)


def _is_clear(
    pair: Sequence[str], header: Sequence[str], options: FileOptions, sample: Sample
) -> bool:
    """Whether a pair has names that only ends have, or else no other columns could be the ends."""
    given = (options.source_column, options.target_column)
    doubted = [name for name in pair if name not in given and folded(name) in _AMBIGUOUS]
    candidates = [name for name in header if folded(name) not in (*_ROW_NAMES, *TYPES)]
    if not doubted or len({*header} - {"", *pair}) < 2:
        return True
    values = [str(value) for name in doubted for value in sample(name) if value]
    are_times = 2 * sum(bool(_TIME.fullmatch(value)) for value in values) > len(values)
    return {*doubted} <= {*candidates[:2]} and not are_times


def folded(name: str) -> str:
    """A name without the letter case and the signs in which its spellings differ."""
    return re.sub(r"[ _.-]", "", name.lower()).lstrip("#%") or name
