"""The raw files of the Open Graph Benchmark, in which a row's number is its node or edge."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.files import declared_types
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.listing import entries, unread
from gpart_neo4j.stores.files.numbered_nodes import numbered_nodes
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import read_sheet
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.streams import plain_name, read_utf8
from gpart_neo4j.stores.files.tables import KEY, Tables

_SETS = {"train": "train", "valid": "val", "test": "test"}
_NODE_COUNTS, _TYPED_NODE_COUNTS = "num-node-list", "num-node-dict"


def matches(path: Path, options: FileOptions) -> bool:
    raw = _raw(path)
    has_counts = bool({_NODE_COUNTS, _TYPED_NODE_COUNTS} & {*_tables(raw)})
    return has_counts or (raw != path and (raw / "data.npz").is_file())


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    root = path / ".." if path.resolve().name == "raw" else path
    files = _DataSet(_raw(path), root / "split", options, wanted)
    if _TYPED_NODE_COUNTS in _tables(files.raw):
        nodes, edges = files.typed_graph()
    else:
        nodes, edges = files.plain_graph()
    left_out = unread(path, files.used)
    if any(files.splits.glob("*/*.pt")):
        left_out["split"] = "its links are in PyTorch's files, which are pickles"
    return assemble(nodes, edges, left_out)


def _raw(path: Path) -> Path:
    return path / "raw" if (path / "raw").is_dir() else path


def _tables(folder: Path) -> dict[str, Path]:
    """The CSV files of a folder, by their names without suffixes."""
    return {
        plain_name(own).stem: own for own in entries(folder) if plain_name(own).suffix == ".csv"
    }


@dataclass(frozen=True)
class _DataSet:
    """Reads a data set's files, and remembers which."""

    raw: Path
    splits: Path
    """The folder beside `raw`, with a subfolder for each way to split."""
    options: FileOptions
    wanted: Callable[[str], bool]
    used: set[Path] = field(default_factory=set)

    def plain_graph(self) -> tuple[list[NodeSheet], list[EdgeSheet]]:
        """Several graphs become one, whose nodes are numbered through and have a `graph`."""
        listed = self._file(self.raw, _NODE_COUNTS)
        sizes = self._integers(listed, 1)[0]
        nodes = self._nodes(sizes, listed, [self.raw], "")
        return [NodeSheet(nodes, KEY)], [self._edges(self.raw, sizes, sizes, None)]

    def typed_graph(self) -> tuple[list[NodeSheet], list[EdgeSheet]]:
        """Each type of node is a label and an id space."""
        listed = self._file(self.raw, _TYPED_NODE_COUNTS)
        counts = read_sheet(listed, self.options)
        sizes, nodes, edges = dict[str, Integers](), [], []
        for label, own in zip(counts.table.column_names, counts.table.columns, strict=True):
            sizes[label] = _whole_numbers(own, counts.where)
            folders = [self.raw / kind / label for kind in ("node-feat", "node-label")]
            sheet = self._nodes(sizes[label], listed, folders, label)
            nodes.append(NodeSheet(sheet, KEY, label, [label]))
        names = ["head", "relation", "tail"]
        path = self._file(self.raw, "triplet-type-list")
        triplets = read_sheet(path, self.options, names=names, has_header=False, text=names)
        for row, triplet in enumerate(triplets.table.to_pylist()):
            head, relation, tail = map(str, triplet.values())
            if not {head, tail} <= {*sizes}:
                raise UsageError(
                    f"{triplets.where(row)} joins {head!r} to {tail!r}, "
                    f"but {listed} counts only {', '.join(sizes)}."
                )
            folder = self.raw / "relations" / f"{head}___{relation}___{tail}"
            own = self._edges(folder, sizes[head], sizes[tail], relation)
            edges.append(replace(own, source_space=head, target_space=tail))
        self.used.update(self.raw.glob("nodetype-has-*"), self.splits.glob("*/nodetype-has-*"))
        return nodes, edges

    def _nodes(self, sizes: Integers, listed: Path, folders: list[Path], label: str) -> Sheet:
        sheet = numbered_nodes(0, sum(sizes.tolist()), str(listed))
        count, graph = len(sheet.table), np.repeat(np.arange(len(sizes)), sizes)
        if len(sizes) > 1:
            sheet = sheet.with_column("graph", pa.array(graph))
        for folder in folders:
            sheet = self._with_properties(sheet, folder, "node", self.wanted)
        schemes = [own for own in entries(self.splits) if "train" in _tables(own / label)]
        for scheme in schemes:
            # A data set of many graphs is split by graph.
            sets = self._split(scheme / label, len(sizes) if len(sizes) > 1 else count)
            name = "split" if len(schemes) == 1 else f"split_{scheme.name}"
            sheet = sheet.with_column(name, sets.take(graph) if len(sizes) > 1 else sets)
        return sheet

    def _edges(
        self, folder: Path, sources: Integers, targets: Integers, kind: str | None
    ) -> EdgeSheet:
        """`sources` and `targets` are how many nodes each graph has at the edges' two ends."""
        path, listed = self._file(folder, "edge"), self._file(folder, "num-edge-list")
        ends, sizes = self._integers(path, 2), self._integers(listed, 1)[0]
        total = sum(sizes.tolist())
        if total != len(ends[0]) or not len(sizes) == len(sources) == len(targets):
            raise UsageError(
                f"{listed} announces {total:,} edges in {len(sizes):,} graphs, "
                f"but {path.name} has {len(ends[0]):,}, in {len(sources):,} graphs."
            )
        columns = {}
        for name, local, nodes in zip(("source", "target"), ends, (sources, targets), strict=True):
            _require_below(local, np.repeat(nodes, sizes), path)
            columns[name] = local + np.repeat(np.cumsum(nodes) - nodes, sizes)
        sheet = Sheet(pa.table(columns), str(path), _lines_of(path))
        sheet = self._with_properties(sheet, folder, "edge", lambda name: True)
        if "edge_reltype" not in sheet.table.column_names:
            return EdgeSheet(sheet, "source", "target", type=kind)
        if kind:  # It only numbers the type that the folder names.
            sheet = replace(sheet, table=sheet.table.drop_columns("edge_reltype"))
        return EdgeSheet(sheet, "source", "target", None if kind else "edge_reltype", kind)

    def _with_properties(
        self, sheet: Sheet, folder: Path, kind: str, wanted: Callable[[str], bool]
    ) -> Sheet:
        """Add a property for each file such as node-feat. A row of several is a list."""
        count = len(sheet.table)
        for stem, path in _tables(folder).items():
            if not (name := stem.replace("-", "_")).startswith(f"{kind}_"):
                continue
            self.used.add(path)
            if not wanted(name):
                sheet = sheet.with_column(name, pa.nulls(count))
                continue
            table = self._numbers(path)
            if len(table) != count:
                raise UsageError(f"{path} has {len(table):,} rows, for {count:,} {kind}s.")
            sheet = sheet.with_column(
                name, table[0] if table.num_columns == 1 else _as_lists(table)
            )
        return sheet

    def _split(self, folder: Path, count: int) -> pa.Array:
        code = np.full(count, -1)
        for number, stem in enumerate(_SETS):
            path = self._file(folder, stem)
            members = self._integers(path, 1)[0]
            _require_below(members, count, path)
            if twice := np.flatnonzero(code[members] >= 0).tolist():
                raise UsageError(
                    f"{_lines_of(path)(twice[0])} has {members[twice[0]]}, as another set does."
                )
            code[members] = number
        return pa.array([*_SETS.values()]).take(pa.array(code, mask=code < 0))

    def _file(self, folder: Path, stem: str) -> Path:
        if not (path := _tables(folder).get(stem)):
            raise UsageError(
                f"{folder} has no {stem}.csv.gz. gpart reads OGB's data sets only as CSV."
            )
        self.used.add(path)
        return path

    def _integers(self, path: Path, width: int) -> list[Integers]:
        table = self._numbers(path, width)
        return [_whole_numbers(own, _lines_of(path)) for own in table.columns]

    def _numbers(self, path: Path, width: int | None = None) -> pa.Table:
        """A table of numbers with no header. A blank line is a row, as it stands for a node."""
        content = bytes(read_utf8(path, self.options)).rstrip()
        width = width or 1 + content.count(b",", 0, max(content.find(b"\n"), 0) or None)
        names = [str(number) for number in range(width)]
        if not content:
            return pa.table({name: pa.array([], pa.int64()) for name in names})

        def parse(kind: pa.DataType) -> pa.Table:
            return pyarrow.csv.read_csv(
                pa.BufferReader(content),
                # Without threads, an error names its row.
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
                pyarrow.csv.ParseOptions(ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, kind)),
            )

        with suppress(pa.ArrowInvalid):
            return parse(pa.int64())
        try:
            return parse(pa.float64())
        except pa.ArrowInvalid as error:
            raise UsageError(
                f"{path} must have {width} numbers on each line, with commas between: {error}"
            ) from error


def _lines_of(path: Path) -> Callable[[int], str]:
    return lambda row: f"{path}, line {row + 1}"


def _whole_numbers(values: pa.ChunkedArray, where: Callable[[int], str]) -> Integers:
    def conversion(some: pa.Array) -> pa.Array:
        if some.null_count:
            raise ValueError
        return some.cast(pa.uint32())

    found = declared_types.convert(values, conversion, "a whole number from 0 on", where)
    return np.asarray(found.to_numpy(), np.int64)


def _require_below(numbers: Integers, limits: Integers | int, path: Path) -> None:
    if len(beyond := np.flatnonzero(numbers >= limits)):
        row = int(beyond[0])
        raise UsageError(
            f"{_lines_of(path)(row)} has {numbers[row]}, but there are only "
            f"{np.broadcast_to(limits, numbers.shape)[row]:,} to number, from 0."
        )


def _as_lists(table: pa.Table) -> pa.Array:
    """Each row as a list, in which NaN stands for a gap."""
    matrix = np.column_stack([column.to_numpy() for column in table.columns])
    return pa.ListArray.from_arrays(np.arange(len(table) + 1) * table.num_columns, matrix.ravel())
