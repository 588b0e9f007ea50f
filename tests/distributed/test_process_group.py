"""What only real processes show: gloo, the command line's files, devices and a clean exit."""

import numpy as np
import pandas as pd
import pytest
import torch

from gpart_neo4j import GPart
from tests.ranks import result_of

# The command, as if the ranks were on machines of which only the first has a GPU. On Linux, from
# the last exchanges on, gloo's threads also run only when nothing else wants their core.
UNEVEN_MACHINES = """
import os, sys
from pathlib import Path
from gpart_neo4j.cli import main
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.partitioning.multilevel import engine
from gpart_neo4j.runtime import devices

def starving(graph, totals=LocalGraph.totals):
    cores = sorted(os.sched_getaffinity(0))
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {cores[rank % len(cores)]})
        if "runloop" in (thread / "comm").read_text():
            os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))
    return totals(graph)

engine._MIN_COARSEST_NODES = 200
rank = int(os.environ["RANK"])
devices._has_cuda_driver = lambda: rank == 0
if rank == 0:
    devices.choose = lambda *_: "cuda:0"
if sys.platform == "linux":
    LocalGraph.totals = starving
main()
"""
KEYS = ["--target-property", "y", "--exclude-properties", "part", "--epochs", 4]


def test_three_uneven_ranks_exit_cleanly_with_a_model_that_repeats_their_answers(folder, tmp_path):
    """One launch checks all this, since each process spends seconds on importing torch.

    With no partition given, the ranks also make one over gloo.
    """
    (script := tmp_path / "uneven.py").write_text(UNEVEN_MACHINES)
    keys = [*KEYS, "--relationship-weight-property", "w", "--model-name", "three"]
    files = ["--output", tmp_path / "ranks.csv", "--report", tmp_path / "ranks.html"]
    result = result_of("classify", "--graph", folder, *keys, *files, ranks=3, program=[script])
    assert result["device"] == "cpu"
    assert (result["nodeCount"], result["relationshipCount"]) == (900, 2700)
    assert result["featureProperties"] == ["tag", "x"]
    assert "Least certain nodes" in (tmp_path / "ranks.html").read_text("utf-8")

    # One process agrees only if the halos were exact, and all ranks held the same weights.
    shared = pd.read_csv(tmp_path / "ranks.csv")
    alone = GPart.from_files(folder).predict(model_name="three").nodes
    assert shared.id.tolist() == alone.id.tolist()
    np.testing.assert_allclose(shared.predictedProbability, alone.predictedProbability, atol=1e-3)
    assert (shared.predictedClass == np.array([*"abc"])[shared.id % 3])[600:].mean() > 0.8


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() != 1, reason="it needs exactly one GPU")
def test_two_ranks_run_on_a_machine_with_one_gpu(folder):
    assert result_of("classify", "--graph", folder, *KEYS)["device"] == "cpu"


def test_other_operations_refuse_to_run_once_for_each_rank(cli, folder, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    result = cli("evaluate", "--graph", folder, "--partition-property", "part")
    assert result.exit_code == 2
    assert "and predict can run as several ranks" in result.stderr
