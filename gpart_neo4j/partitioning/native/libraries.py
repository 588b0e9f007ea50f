"""Handing a problem to METIS, KaMinPar and Mt-KaHyPar, each by the quickest route it allows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.native.interpreters import is_installed
from gpart_neo4j.partitioning.native.presets import PRESETS
from gpart_neo4j.partitioning.native.process import LibraryProcess, close_idle
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime import spill
from gpart_neo4j.runtime.atomic import scratch_folder

# A child that has held more edges than this is ended, which gives its memory back.
_MAX_EDGES_KEPT = 5_000_000


def timeout_seconds(problem: Problem) -> float:
    """The seconds after which a call counts as hung: some fifty times what the slowest needs."""
    size = problem.num_nodes + problem.num_edges
    return 60 + 2e-4 * size * problem.num_parts.bit_length()


class Libraries:
    """Runs any of the libraries on one problem. The graph is written once for each library."""

    def __init__(self, problem: Problem, folder: Path, threads: int) -> None:
        self.problem = problem
        self._folder = folder
        self._threads = threads
        self._sent: set[str] = set()

    def metis(self, seed: int) -> Indices:
        if not is_installed("pymetis"):
            raise UsageError(
                "METIS needs pymetis, which has no wheel for Windows, Linux on ARM or Python 3.15. "
                "Set `method` to auto, or build it with: pip install pymetis"
            )
        return self._call("metis", _write_csr, seed=seed)

    def kaminpar(self, preset: str, seed: int) -> Indices:
        return self._call("kaminpar", write_parhip, seed=seed, threads=self._threads, preset=preset)

    def mtkahypar(self, preset: str, seed: int, start: Indices | None = None) -> Indices:
        """A new partition, or `start` improved by a V-cycle."""
        if preset in PRESETS:
            settings = "".join(f"{key}={value}\n" for key, value in PRESETS[preset].items())
            (self._folder / f"{preset}.ini").write_text(settings, encoding="ascii")
        if start is not None:
            start.astype(np.int32).tofile(self._folder / "part.int32")
        return self._call(
            "mtkahypar",
            _write_metis_text,
            seed=seed,
            threads=self._threads,
            preset=preset,
            improve=start is not None,
        )

    def _call(
        self, library: str, send: Callable[[Problem, Path], None], seed: int, **more: Any
    ) -> Indices:
        problem = self.problem
        child = LibraryProcess.borrow(library, self._threads)
        try:
            if library not in self._sent:
                send(problem, self._folder)
                self._sent.add(library)
        except BaseException:
            child.close()
            raise
        spill.page_out()
        child.call(
            timeout_seconds(problem),
            folder=str(self._folder),
            num_parts=problem.num_parts,
            imbalance=problem.imbalance,
            seed=seed % 2**31,
            **more,
        )
        child.release()
        return np.fromfile(self._folder / "part.int32", np.int32)


@contextmanager
def libraries(problem: Problem, threads: int) -> Iterator[Libraries]:
    """`Libraries` with a temporary folder for the files that pass to and from the processes."""
    try:
        with scratch_folder() as folder:
            yield Libraries(problem, folder, threads)
    finally:
        if problem.num_edges > _MAX_EDGES_KEPT:
            close_idle()
        elif threads == 1:
            # Mt-KaHyPar's seed resets only part of its random state. To repeat, it must restart.
            close_idle("mtkahypar")


def _write_csr(problem: Problem, folder: Path) -> None:
    for name in ("indptr", "neighbors", "node_weight", "edge_weight"):
        values = getattr(problem, name)
        is_default = name.endswith("weight") and values.max(initial=1) == 1
        values[: 0 if is_default else None].astype(np.int64).tofile(folder / f"{name}.int64")


def write_parhip(problem: Problem, folder: Path) -> None:
    """ParHIP's binary format: a header, byte offsets, neighbours, then any weights."""
    weights = [problem.node_weight, problem.edge_weight]
    uniform = [bool(weight.max(initial=1) == 1) for weight in weights]
    # From the lowest bit: no edge weights, no node weights, 64-bit offsets, and the rest 32-bit.
    flags = 0b111000 | uniform[0] << 1 | uniform[1]
    header = np.array([flags, problem.num_nodes, len(problem.neighbors)], np.int64)
    offsets = header.nbytes + problem.indptr.nbytes + 4 * problem.indptr
    with (folder / "graph.parhip").open("wb") as file:
        file.writelines([header.data, offsets.data, problem.neighbors.data])
        file.writelines(w.data for w, skip in zip(weights, uniform, strict=True) if not skip)


def _write_metis_text(problem: Problem, folder: Path) -> None:
    """METIS's text format, which Mt-KaHyPar reads faster than a list of Python tuples."""
    numbers, starts = problem.neighbors + 1, problem.indptr
    if has_edge_weights := problem.edge_weight.max() > 1:
        numbers, starts = np.column_stack([numbers, problem.edge_weight]).ravel(), 2 * starts
    # A line ends where its last number does, so a node without edges needs its weight.
    if has_node_weights := problem.node_weight.max() > 1 or not np.diff(starts).all():
        numbers = np.insert(numbers, starts[:-1], problem.node_weight)
        starts = starts + np.arange(len(starts))
    text = _words(numbers)
    text[starts[1:] - 1, -1] = ord("\n")
    code = f"{int(has_node_weights)}{int(has_edge_weights)}"
    header = f"{problem.num_nodes} {problem.num_edges} {code}"
    # It maps the file and reads one byte past the end, which crashes at the end of a page.
    header += "\n" if (len(header) + 1 + text.size) % 4096 else " \n"
    with (folder / "graph.metis").open("wb") as file:
        file.writelines([header.encode(), text.data])


def _words(numbers: Indices) -> NDArray[np.uint8]:
    """A row of bytes for each number: its digits, with leading zeros, and a space."""
    highest = int(numbers.max())
    if highest + 1 < len(numbers):
        return _words(np.arange(highest + 1, dtype=np.int32)).take(numbers, axis=0)
    text = np.full((len(numbers), len(str(highest)) + 1), ord(" "), np.uint8)
    for place in reversed(range(text.shape[1] - 1)):
        numbers, digit = np.divmod(numbers, np.int32(10))
        text[:, place] = digit + ord("0")
    return text
