"""The command line and Python on graphs in files."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.operations import OPERATIONS
from tests.graphs import communities, noisy_features, write_folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    y, edges = communities(300, degree=10)
    return write_folder(
        tmp_path / "graph", edges, kind=y, x=noisy_features(y, 3), half=np.arange(300) // 150
    )


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_help_loads_neither_torch_nor_the_driver():
    loaded = loaded_by("from gpart_neo4j.cli import main; main(['--help'])")
    assert "click" in loaded
    assert not loaded & {"torch", "neo4j", "pandas"}


def test_partitioning_on_a_cpu_does_not_load_torch(folder):
    call = f"GPart.from_files({str(folder)!r}).partition(parts=3, device='cpu')"
    assert "torch" not in loaded_by(f"from gpart_neo4j import GPart; {call}")


def test_training_does_not_load_torchs_compiler(folder):
    learn = "classify(target_property='kind', quality='fast', epochs=1)"
    code = f"from gpart_neo4j import GPart; GPart.from_files({str(folder)!r}).{learn}"
    assert "torch._dynamo" not in loaded_by(code)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_every_key_is_an_option_with_help(cli, operation):
    text = cli(operation.name, "--help").stdout
    for key, field in operation.config.portable_fields().items():
        assert f"--{key.replace('_', '-')}" in text
        assert field.description


def test_mypy_knows_the_keys_and_the_results(tmp_path):
    lines = ["gp.partition(parts=2).edge_cut", "gp.partition(prats=2)", "gp.partition(parts='2')"]
    header = "from gpart_neo4j import GPart; gp = GPart.connect()"
    (tmp_path / "user.py").write_text("\n".join([header, *lines]))
    command = [sys.executable, "-m", "mypy", "--no-error-summary", tmp_path / "user.py"]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert [f"user.py:{line}: error" in report for line in (2, 3, 4)] == [False, True, True]


def test_an_unknown_key_suggests_the_nearest(folder):
    with pytest.raises(UsageError, match="Did you mean 'parts'"):
        GPart.from_files(folder).partition(prats=2)


def test_json_is_alone_on_standard_output_and_the_file_agrees_with_it(cli, folder, tmp_path):
    output = tmp_path / "parts.parquet"
    summary = json.loads(
        cli("partition", "--graph", folder, "--parts", 3, "--json", "--output", output).stdout
    )
    part = pd.read_parquet(output).set_index("id").partitionId
    edges = pd.read_parquet(folder / "edges.parquet")
    assert summary["edgeCut"] == (edges.source.map(part) != edges.target.map(part)).sum()
    assert summary["configuration"]["randomSeed"] == 42


def test_text_stays_text_in_a_spreadsheet(cli, tmp_path):
    folder = write_folder(tmp_path / "g", [("=1+1", "b")], id=["=1+1", "b"])
    cli("partition", "--graph", folder, "--parts", 2, "--output", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").id.tolist() == ["'=1+1", "b"]


@pytest.mark.parametrize("weights", [[1, -2], ["1", "heavy"], [1, np.inf]])
def test_a_weight_that_is_no_weight_is_refused_with_the_key_to_change(cli, tmp_path, weights):
    folder = write_folder(tmp_path, [(0, 1), (1, 0)], {"w": weights}, w=weights)
    for option in ("--node-weight-property", "--relationship-weight-property"):
        result = cli("partition", "--graph", folder, "--parts", 2, option, "w")
        assert result.exit_code == 2
        assert option in result.stderr


def test_balancing_relationships_evens_out_their_ends(tmp_path):
    edges = [(a, b) for a in range(10) for b in range(a)] + [(i, i + 1) for i in range(9, 54)]
    result = GPart.from_files(write_folder(tmp_path, edges, id=list(range(55)))).partition(
        parts=2, balance="relationships"
    )
    assert result.edge_cut == 1
    assert max(result.part_weights) <= 1.03 * 90
    assert min(result.part_sizes) < 13


def test_a_gap_model_is_trained_moved_and_used(cli, folder, tmp_path):
    graph, file = ("--graph", folder), tmp_path / "other.safetensors"
    training = (
        "--parts",
        3,
        "--feature-properties",
        "x",
        "--graph-property",
        "half",
        "--epochs",
        60,
    )
    trained = json.loads(cli("train-gap", *graph, *training, "--model-name", "m", "--json").stdout)
    assert trained["graphCount"] == 2
    for words in (["export", "m", file], ["drop", "m"], ["import", file]):
        assert cli("models", *words, *graph).exit_code == 0
    assert [
        model["name"] for model in json.loads(cli("models", "list", *graph, "--json").stdout)
    ] == ["other"]
    cut = GPart.from_files(folder).partition(parts=3, method="gap", model_name="other")
    assert cut.edge_cut <= cut.edge_cut_before_refinement < 0.2 * cut.relationship_count

    file.write_bytes(file.read_bytes()[:-9])
    assert "damaged" in cli("models", "import", file, *graph, "--replace-model").stderr


def test_classify_reports_its_scores_beside_the_baseline(cli, folder):
    words = (
        "classify",
        "--graph",
        folder,
        "--target-property",
        "kind",
        "--method",
        "graph-inception",
    )
    test = json.loads(cli(*words, "--json").stdout)["metrics"]["test"]
    assert test["accuracy"] > 0.9
    assert test["baselineAccuracy"] == pytest.approx(1 / 3, abs=0.03)
    assert "baseline accuracy" in cli(*words, "--partition-property", "half").stdout
