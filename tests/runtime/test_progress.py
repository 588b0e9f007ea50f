"""One bar for a whole run, divided into shares."""

import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from gpart_neo4j.runtime import display, progress


@pytest.fixture
def runs():
    """The runs that have begun."""
    begun = []

    def reporter(run):
        begun.append(run)
        return nullcontext(lambda: None)

    with progress.reporting_to(reporter):
        yield begun


def test_nested_shares_and_steps_move_one_bar(runs):
    seen = []
    with progress.share():
        with progress.share(0.2), progress.stage("Reading"):
            seen.append(str(runs[0]))
        with progress.share(0.4):
            for name in progress.weighted(["small", "large"], [1, 3]):
                steps = progress.track(range(2), name)
                seen += [(runs[0].description, round(runs[0].done, 2)) for _ in steps]
        assert runs[0].done == pytest.approx(0.6)
    assert seen == ["Reading", ("small", 0.2), ("small", 0.25), ("large", 0.3), ("large", 0.45)]
    assert [run.done for run in runs] == [1]


def test_what_runs_within_a_step_neither_moves_nor_renames_the_bar(runs):
    for epoch in progress.track(range(4), "Training"):
        with progress.share(0.5):
            for _ in progress.track(range(3), "Annealing"):
                assert (runs[0].description, runs[0].done) == ("Training", epoch / 4)


@pytest.mark.parametrize("seed", range(10))
def test_the_bar_never_goes_back_nor_past_its_end(runs, seed):
    rng, positions = np.random.default_rng(seed), []

    def work(depth):
        for _ in range(rng.integers(1, 4)):
            with progress.share(rng.random()) if rng.random() < 0.7 else nullcontext():
                if depth and rng.random() < 0.6:
                    work(depth - 1)
                for step in progress.track(range(5), "Stepping"):
                    positions.append(runs[0].done)
                    if step > 5 * rng.random():
                        break

    with progress.share():
        work(3)
    assert positions == sorted(positions)
    assert max(positions) <= runs[0].done == pytest.approx(1)


def test_the_time_left_follows_the_pace_after_the_start_and_counts_down():
    clock = SimpleNamespace(now=0)
    run = progress.Run(lambda: clock.now)
    run.description, clock.now = "Training", 500
    run.reach(0.25)
    assert str(run) == "Training: 25%"
    clock.now = 560
    run.reach(0.5)
    assert str(run) == "Training: 50%, 0:02:00 left"
    clock.now = 590
    assert run.seconds_left == 90
    run.end_within(20)
    assert run.seconds_left == 20
    clock.now = 700
    assert str(run) == "Training: 50%"


def test_a_notebook_gets_one_output_that_is_escaped_and_then_cleared(monkeypatch):
    sent, is_drawn = [], threading.Event()

    class Handle:
        def display(self, forms, raw):
            sent.append(forms)
            is_drawn.set()

        update = display

    kernel = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
    monkeypatch.setitem(sys.modules, "IPython", kernel)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(DisplayHandle=Handle))
    monkeypatch.setattr(display, "_QUIET_SECONDS", 0)
    with progress.reporting_to(display.show), progress.stage("<b>"):
        assert is_drawn.wait(60)
    assert sent[0]["text/html"] == "<progress></progress> &lt;b&gt;"
    assert not any(sent[-1].values())
