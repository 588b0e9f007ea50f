"""A native library cannot take the process down."""

import os
import signal
import sys
import threading

import numpy as np
import psutil
import pytest
from hypothesis import assume, given

from benchmarks.common import load_graph, metis
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.partitioning.annealing import anneal
from gpart_neo4j.partitioning.native import interpreters, libraries, portfolio, process
from gpart_neo4j.partitioning.problem import Problem
from tests.graphs import communities, graph_of, grid, ring_of_cliques, star
from tests.partitioning.test_validity import cases

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
PROBLEM = Problem.from_graph(ring_of_cliques(4, 12), 4)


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


@pytest.mark.parametrize(
    ("graph", "threads", "solver"),
    [
        (grid(40), 2, "metis"),
        (ring_of_cliques(4, 12), 2, "kaminpar"),
        (star(99), 2, "mtkahypar"),
        (star(99), 1, "kaminpar"),
    ],
)
def test_fast_chooses_its_library_by_the_graphs_shape(kaminpar, graph, threads, solver):
    assert portfolio.solve(Problem.from_graph(graph, 4), "fast", 1, threads)[1] == solver


def test_a_library_that_was_started_early_serves_every_run():
    def children():
        return {p.pid for p in psutil.Process().children() if "child.py" in " ".join(p.cmdline())}

    process.close_idle()
    process.start_library("balanced", 2)
    started = children()
    for seed in range(2):
        process.start_library("balanced", 2)
        assert PROBLEM.cut(portfolio.solve(PROBLEM, "balanced", seed, 2)[0]) == 4
    assert len(started) == 1
    assert children() == started


def test_annealing_finds_planted_communities_from_a_random_start():
    team, edges = communities(1600, 4, degree=20)
    problem = Problem.from_graph(graph_of(1600, edges), 4)
    part = anneal(problem, np.random.default_rng(0).integers(4, size=1600, dtype=np.int32), 0)
    assert problem.cut(part) <= 1.05 * problem.cut(team)
    assert np.bincount(part).max() <= 1.05 * problem.capacity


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
    """This ring's header takes 13 bytes, and each node's weight and neighbours take 15."""
    nodes = next(n for n in range(1000, 9999) if (13 + 15 * n) % 4096 == 0)
    ring = graph_of(nodes, [(i, (i + 1) % nodes) for i in range(nodes)])
    libraries._write_metis_text(Problem.from_graph(ring, 2, 0.03, np.full(nodes, 2.0)), tmp_path)
    assert (tmp_path / "graph.metis").stat().st_size % 4096 == 1


@given(case=cases())
def test_mtkahypars_file_spells_the_problem(tmp_path_factory, case):
    problem, folder = (
        Problem.from_graph(case[0], 2, 0, case[1].node_weight),
        tmp_path_factory.getbasetemp(),
    )
    assume(problem.num_edges)
    libraries._write_metis_text(problem, folder)
    header, *lines = (folder / "graph.metis").read_text().splitlines()
    has_node_weights, has_edge_weights = map(int, header.split()[2])
    for line, weight, row in zip(
        lines, problem.node_weight, problem.adjacency().toarray(), strict=True
    ):
        pairs = [(node + 1, row[node])[: 1 + has_edge_weights] for node in np.flatnonzero(row)]
        assert [*map(int, line.split())] == [weight] * has_node_weights + [*np.ravel(pairs)]


def test_more_quality_cuts_less_and_less_than_metis(data):
    problem = Problem.from_graph(load_graph(data / "actor"), 8)
    balanced, best = (portfolio.solve(problem, q, 1, 1)[0] for q in ("balanced", "best"))
    assert problem.fitness(best) < problem.fitness(balanced) < (0, problem.cut(metis(problem, 1)))


@pytest.mark.parametrize(("parts", "preset"), [(128, "eco"), (250, "eco"), (10_000, "default")])
def test_a_mesh_gets_the_slow_preset_only_for_few_or_large_parts(parts, preset):
    assert portfolio._kaminpar_preset(Problem.from_graph(grid(225), parts), "balanced") == preset
