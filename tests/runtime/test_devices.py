"""Which device a run gets. The choice is tested with no GPU."""

import pytest
import torch

from gpart_neo4j import UsageError
from gpart_neo4j.runtime import devices

BUILT_FOR = ["sm_75", "sm_86", "sm_90a", "sm_100"]


@pytest.mark.parametrize(
    ("capability", "built_for", "runs"),
    [
        ((7, 5), BUILT_FOR, True),
        ((8, 9), BUILT_FOR, True),
        ((9, 0), BUILT_FOR, True),
        ((10, 3), BUILT_FOR, True),
        ((6, 1), BUILT_FOR, False),
        ((7, 0), BUILT_FOR, False),
        ((8, 0), BUILT_FOR, False),
        ((9, 1), BUILT_FOR, False),
        ((12, 0), BUILT_FOR, False),
        ((12, 0), ["compute_100"], True),
        ((9, 0), ["compute_100"], False),
        ((9, 4), ["gfx942"], True),
    ],
)
def test_a_gpu_needs_kernels_of_its_generation_or_older_ptx(capability, built_for, runs):
    assert devices.has_kernels(capability, built_for) == runs


@pytest.mark.parametrize(
    ("name", "usable", "chosen"),
    [
        ("auto", [], ["cpu"]),
        ("auto", [False], ["cpu"]),
        ("auto", [False, True], ["cuda:1"]),
        ("cuda:1", [True, True], ["cuda:1"]),
        ("auto", [True], ["cpu", "cpu"]),
        ("auto", [True, False], ["cpu", "cpu"]),
        ("auto", [True, False, True], ["cuda:0", "cuda:2"]),
        ("cuda", [True, True], ["cuda:0", "cuda:1"]),
    ],
)
def test_each_rank_gets_a_usable_gpu_of_its_own_or_all_get_the_cpu(name, usable, chosen):
    ranks = len(chosen)
    assert [devices.choose(name, usable, rank, ranks) for rank in range(ranks)] == chosen


@pytest.mark.parametrize(
    ("name", "usable", "ranks", "reason"),
    [
        ("cuda", [], 1, "finds no GPU"),
        ("cuda:1", [True], 1, "finds only 1"),
        ("cuda", [False], 1, "no kernels"),
        ("cuda:0", [False, True], 1, "no kernels"),
        ("cuda", [True], 2, "only 1 for 2 ranks"),
        ("cuda:0", [True, True], 2, "cannot share"),
    ],
)
def test_naming_a_gpu_that_cannot_be_used_is_an_error_on_every_rank(name, usable, ranks, reason):
    for rank in range(ranks):
        with pytest.raises(UsageError, match=reason):
            devices.choose(name, usable, rank, ranks)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_device_that_auto_chooses_can_compute():
    with devices.using(devices.resolve("auto"), 1, 1) as device:
        assert torch.ones(3, device=device).sum().item() == 3
