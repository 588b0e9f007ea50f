"""A native library cannot take the process down."""

import os
import signal
import sys
import threading

import numpy as np
import psutil
import pytest

from benchmarks.common import load_graph, metis
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.partitioning.native import interpreters, libraries, portfolio, process
from gpart_neo4j.partitioning.problem import Problem
from tests.graphs import graph_of, grid, ring_of_cliques

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
PROBLEM = Problem.from_graph(ring_of_cliques(4, 8), 4)


def solve():
    return PROBLEM.cut(portfolio.solve(PROBLEM, "fast", 1, 1)[0])


@pytest.fixture
def frozen_child(kaminpar):
    """The library's own process, stopped so that the next call cannot finish."""
    process.close_idle()
    solve()
    (child,) = (p for p in psutil.Process().children() if "child.py" in " ".join(p.cmdline()))
    child.suspend()
    return child


def test_a_crash_is_an_error_and_the_next_job_runs(frozen_child):
    def crash():
        frozen_child.send_signal(signal.SIGSEGV)
        frozen_child.resume()

    threading.Timer(0.3, crash).start()
    with pytest.raises(GPartError, match="kaminpar crashed"):
        solve()
    assert solve() == 4


def test_a_hang_is_an_error(frozen_child, monkeypatch):
    monkeypatch.setattr(libraries, "timeout_seconds", lambda problem: 0.3)
    with pytest.raises(GPartError, match="gave no answer"):
        solve()
    assert not frozen_child.is_running()


def test_ctrl_c_ends_the_library(frozen_child):
    # A process that was started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solve()
    assert not frozen_child.is_running()


@pytest.mark.parametrize("quality", ["fast", "balanced", "best"])
def test_mtkahypar_alone_is_enough_as_on_windows(monkeypatch, quality):
    for module in (portfolio, libraries):
        monkeypatch.setattr(module, "is_installed", lambda name: name == "mtkahypar")
    problem = Problem.from_graph(grid(40), 4)
    part, solver = portfolio.solve(problem, quality, 1, 1)
    assert solver != "kaminpar"
    assert problem.fitness(part) < (0, 110)


def test_a_library_is_found_in_an_environment_of_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    python_for, python = interpreters.python_for.__wrapped__, tmp_path / "older" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.touch()
    assert python_for("older") is None
    (tmp_path / "older" / "lib" / "python3.13" / "site-packages" / "older").mkdir(parents=True)
    assert python_for("older") == str(python)
    assert python_for("numpy") == sys.executable


def test_metis_where_it_is_missing_names_the_way_out(monkeypatch):
    monkeypatch.setattr(libraries, "is_installed", lambda name: name != "pymetis")
    with (
        pytest.raises(UsageError, match="`method` to auto"),
        libraries.libraries(PROBLEM, 1) as native,
    ):
        native.metis(1)


def test_mtkahypars_file_never_ends_with_a_page(tmp_path):
    """Each heavy node adds one byte, so these rings have every size around a multiple of 4,096."""
    sizes = []
    for nodes in range(429, 432):
        for heavy in range(12):
            ring = graph_of(nodes, [(i, (i + 1) % nodes) for i in range(nodes)])
            weight = np.where(np.arange(nodes) < heavy + 1, 10.0, 1)
            libraries._write_metis_text(Problem.from_graph(ring, 2, 0.03, weight), tmp_path)
            sizes.append((tmp_path / "graph.metis").stat().st_size % 4096)
    assert 0 not in sizes
    assert {4095, 1} <= set(sizes)


def test_more_quality_cuts_less_and_less_than_metis(data):
    problem = Problem.from_graph(load_graph(data / "cit-hepph"), 32)
    balanced, best = (portfolio.solve(problem, q, 1, 1)[0] for q in ("balanced", "best"))
    assert problem.fitness(best) < problem.fitness(balanced) < (0, problem.cut(metis(problem, 1)))


@pytest.mark.parametrize(("parts", "preset"), [(128, "eco"), (250, "eco"), (10_000, "default")])
def test_a_mesh_gets_the_slow_preset_only_for_few_or_large_parts(parts, preset):
    assert portfolio._kaminpar_preset(Problem.from_graph(grid(225), parts), "balanced") == preset
