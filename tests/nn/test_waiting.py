"""Loops keep a GPU busy: the host waits for it once in a step, or not at all."""

from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import waits
from gpart_neo4j.nn.loaders.neighbors import _renumber

MAX_WAITS = {
    "training on rows": 0,
    "training on parts": 0,
    "training rgcn": 0,
    "training GAP": 0,
    "training GAP on samples": 1,
    "refinement, few parts": 1,
    "refinement, many parts": 2,
}


@pytest.fixture(scope="module")
def gp(tmp_path_factory):
    return waits.graph(tmp_path_factory.mktemp("graph"), nodes=200)


@pytest.mark.parametrize("loop", MAX_WAITS)
def test_a_step_waits_no_more_than_it_must(gp, loop):
    counted = waits.count(loop, gp)
    assert counted.per_step <= MAX_WAITS[loop], counted.sites


def test_each_kind_of_wait_is_counted():
    def step(x):
        return x.sum().item(), x.tolist(), x[x > 0], x.unique(), torch.tensor([1], device=x.device)

    with waits.Waits(step, [step]).counting() as counted:
        step(torch.arange(3))
    assert counted.per_step == 5


@pytest.mark.parametrize("mode", [nullcontext, waits.as_on_a_gpu])
@given(st.lists(st.tuples(*[st.integers(0, 9)] * 3), min_size=1))
def test_renumbered_neighbours_are_the_same_nodes(mode, rows):
    nodes, neighbors = torch.tensor(rows)[:, 0], torch.tensor(rows)[:, 1:]
    with mode():
        listed, place = _renumber(nodes, neighbors, 10)
    assert listed[: len(nodes)].equal(nodes)
    assert listed[place].equal(neighbors)
    assert len(place.unique()) == len(neighbors.unique())
