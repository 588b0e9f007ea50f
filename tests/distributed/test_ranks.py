"""Several gloo ranks on graphs in files, and the pieces that they are built on."""

import json
import sys
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.distributed import codec
from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.ownership import NodeOwnership
from tests.graphs import communities, noisy_features, write_folder
from tests.ranks import result_of, torchrun

# Prints the bytes of a rank's features, as read and as encoded.
FEATURE_MEMORY = """
import sys
from gpart_neo4j.classification import classifier
from gpart_neo4j.cli import main

def stop(graph, x, *rest):
    held = sum(value.nbytes for value in graph.properties["x"]) + x.nbytes
    sys.stdout.write(f"{held}\\n")
    graph.ownership.comm.all_gather(None)
    sys.exit()

classifier._scene = stop
main()
"""

# From the last exchanges on, gloo's threads run only when nothing else wants their core.
STARVED_THREADS = """
import os
from pathlib import Path
from gpart_neo4j.cli import main
from gpart_neo4j.graph import Graph

def starving(graph, totals=Graph.totals):
    cores = sorted(os.sched_getaffinity(0))
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {cores[int(os.environ["RANK"]) % len(cores)]})
        if "runloop" in (thread / "comm").read_text():
            os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))
    return totals(graph)

Graph.totals = starving
main()
"""

# As if the ranks were on two machines, of which only the first has a GPU.
ONE_RANK_HAS_A_GPU = """
import os
from gpart_neo4j import devices
from gpart_neo4j.cli import main

if os.environ["RANK"] == "0":
    devices._has_cuda_driver = lambda: True
    devices.choose = lambda *_: "cuda:0"
else:
    devices._has_cuda_driver = lambda: False
main()
"""
SHORT_RUN = ["--target-property", "y", "--partition-property", "part", "--method", "sage"]
SHORT_RUN += ["--epochs", 2]


def team_of(size):
    comm = Communicator()
    comm.size = size
    return comm


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=12), st.integers(1, 5))
def test_every_rank_gets_whole_parts_and_no_more_than_one_above_its_share(sizes, ranks):
    part = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    if len(sizes) < ranks:
        with pytest.raises(UsageError, match="too few"):
            NodeOwnership.assign(team_of(ranks), part)
        return
    owner = NodeOwnership.assign(team_of(ranks), part).owner
    assert len(set(zip(part, owner, strict=True))) == len(sizes)
    load = np.bincount(owner, minlength=ranks)
    assert load.min() > 0
    assert load.max() <= len(part) / ranks + max(sizes)


def test_values_cross_the_wire_unchanged():
    values = [1, True, 2**63 - 1, float("inf"), "\0é\n", None, ["a"], b"\xff", timedelta(-1, 2, 3)]
    values += [date(2024, 2, 29), time(1, 2), datetime(2024, 1, 1, tzinfo=UTC)]
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3).T
    column, (back, empty) = codec.decode(
        codec.encode([np.fromiter(values, object), (matrix, np.empty((0, 4), np.bool_))])
    )
    assert [(type(v), v) for v in column] == [(type(v), v) for v in values]
    np.testing.assert_array_equal(back, matrix, strict=True)
    assert (empty.shape, empty.dtype) == ((0, 4), np.bool_)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The parts ignore the edges, so most cross. The last part has no labels, and its own tag."""
    y, edges = communities(nodes=900)
    rng = np.random.default_rng(0)
    part = np.arange(900) // 300
    return write_folder(
        tmp_path_factory.mktemp("graph"),
        edges,
        {"type": rng.choice(["A", "B"], len(edges)), "w": rng.random(len(edges))},
        y=[None if p == 2 else "abc"[c] for p, c in zip(part, y, strict=True)],
        x=noisy_features(y, 1, width=160),
        tag=["last" if p == 2 else None for p in part],
        part=part,
    )


def test_a_model_from_three_ranks_gives_their_answers_in_one_process(folder, tmp_path):
    """So the halos are exact, and all ranks hold the same weights."""
    keys = ["--target-property", "y", "--partition-property", "part", "--epochs", 4]
    keys += ["--relationship-weight-property", "w", "--model-name", "three"]
    files = ["--output", tmp_path / "ranks.csv", "--report", tmp_path / "ranks.html"]
    result = result_of("classify", "--graph", folder, *keys, *files, ranks=3)
    assert (result["nodeCount"], result["relationshipCount"]) == (900, 2700)
    assert result["featureProperties"] == ["x", "tag"]
    shared = pd.read_csv(tmp_path / "ranks.csv")
    alone = GPart.from_files(folder).predict(model_name="three").nodes
    assert shared.id.tolist() == alone.id.tolist()
    np.testing.assert_allclose(shared.predictedProbability, alone.predictedProbability, atol=1e-3)
    assert (shared.predictedClass == np.array([*"abc"])[shared.id % 3])[600:].mean() > 0.8
    assert "Least certain nodes" in (tmp_path / "ranks.html").read_text("utf-8")


def test_ranks_predict_what_one_process_does(folder, tmp_path):
    keys = {"method": "sage", "epochs": 5, "relationship_weight_property": "w"}
    alone = GPart.from_files(folder).classify(target_property="y", model_name="one", **keys).nodes
    words = ["--model-name", "one", "--partition-property", "part", "--output", tmp_path / "p.csv"]
    result_of("predict", "--graph", folder, *words)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "p.csv"), alone, atol=1e-4)


def test_each_of_two_ranks_holds_half_of_the_features(tmp_path):
    (script := tmp_path / "memory.py").write_text(FEATURE_MEMORY)
    y, edges = communities()
    graph = write_folder(tmp_path, edges, y=y, x=noisy_features(y, 1, 64), part=np.arange(600) % 2)
    words = ["classify", "--graph", graph, "--target-property", "y", "--partition-property", "part"]
    held = [json.loads(line) for line in torchrun(*words, program=[script]).stdout.split()]
    assert held == [pytest.approx(600 * 64 * 4 * 2 / 2, rel=0.05)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's scheduler")
def test_ranks_exit_cleanly_when_gloos_threads_lag_behind(folder, tmp_path):
    (script := tmp_path / "starved.py").write_text(STARVED_THREADS)
    assert result_of("classify", "--graph", folder, *SHORT_RUN, program=[script])["nodeCount"]


def test_under_auto_all_ranks_use_the_cpu_if_one_has_no_gpu(folder, tmp_path):
    (script := tmp_path / "mixed.py").write_text(ONE_RANK_HAS_A_GPU)
    assert result_of("classify", "--graph", folder, *SHORT_RUN, program=[script])["device"] == "cpu"


@pytest.mark.skipif(torch.cuda.device_count() != 1, reason="it needs exactly one GPU")
def test_two_ranks_run_on_a_machine_with_one_gpu(folder):
    assert result_of("classify", "--graph", folder, *SHORT_RUN)["device"] == "cpu"


def test_other_operations_refuse_to_run_once_for_each_rank(cli, folder, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    result = cli("partition", "--graph", folder, "--parts", 2)
    assert (result.exit_code, "only classify and predict" in result.stderr) == (2, True)
