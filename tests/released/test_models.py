"""Models that gpart 0.1 saved, against the answers that it gave with them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.learning.serialization.file_format import CODEC
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.model_file import SavedModel

FOLDER = Path(__file__).parent / "models"
DESCRIPTIONS = json.loads((FOLDER / "descriptions.json").read_text())
GAP_MODELS = [name for name in DESCRIPTIONS if name.startswith("gap")]
CLASSIFIERS = [name for name in DESCRIPTIONS if name not in GAP_MODELS]
FROZEN = pd.read_parquet(FOLDER / "answers.parquet")


@pytest.fixture(scope="module")
def gp(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPART_HOME", str(tmp_path_factory.mktemp("home")))
        client = GPart.from_files(FOLDER / "graph")
        for name in DESCRIPTIONS:
            client.models.import_file(FOLDER / f"{name}.safetensors")
        yield client


@pytest.fixture(scope="module")
def without_labels(gp, tmp_path_factory):
    """Where no label is an input, an answer depends on nothing but the model and the features."""
    folder = tmp_path_factory.mktemp("graph")
    nodes = pq.read_table(FOLDER / "graph" / "nodes.parquet")
    pq.write_table(nodes.drop_columns(["kind", "topics"]), folder / "nodes.parquet")
    shutil.copy(FOLDER / "graph" / "edges.parquet", folder)
    return GPart.from_files(folder)


def same(first, second):
    return np.array([{*np.ravel(a)} == {*np.ravel(b)} for a, b in zip(first, second, strict=True)])


def assert_frozen_answers(nodes, name):
    assert same(nodes["predictedClass"], FROZEN[f"{name}/class without labels"]).all()
    np.testing.assert_allclose(
        np.hstack(nodes["predictedProbability"].tolist()),
        np.hstack(FROZEN[f"{name}/probability without labels"].tolist()),
        atol=1e-4,
    )


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_a_released_model_is_described_as_it_was(gp, name):
    info = gp.models.describe(name)
    assert (info.kind, info.format_version) == ("gap" if name in GAP_MODELS else "classifier", 1)
    assert info.description == DESCRIPTIONS[name]


def test_a_released_classifier_gives_reasons_among_its_inputs(gp):
    reasons = gp.predict(model_name="gcn", explain=True).nodes.explanation.explode().dropna()
    named = {reason["property"] for reason in reasons} - {None}
    assert named
    assert named <= {*DESCRIPTIONS["gcn"]["featureProperties"]}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_released_classifier_is_no_less_accurate_on_unlabelled_nodes(gp, name):
    target = DESCRIPTIONS[name]["configuration"]["targetProperty"]
    unlabelled = pd.read_parquet(FOLDER / "graph" / "nodes.parquet")[target].isna()
    now, then = (
        same(answer, FROZEN[f"truth/{target}"])[unlabelled].sum()
        for answer in (gp.predict(model_name=name).nodes["predictedClass"], FROZEN[f"{name}/class"])
    )
    assert then > 0.6 * unlabelled.sum()
    # Which labels a node sees has changed since, so a near tie or two may fall the other way.
    assert now >= then - 2


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_without_labels_a_released_classifier_repeats_its_probabilities(without_labels, name):
    assert_frozen_answers(without_labels.predict(model_name=name).nodes, name)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_classifier_that_is_saved_again_stays_valid(without_labels, tmp_path, version):
    saved = SavedModel.from_bytes((FOLDER / "default.safetensors").read_bytes(), "default")
    if version == 2:
        classifier = CODEC.decode(Classifier, saved.architecture, saved.arrays)
        saved = SavedModel(saved.kind, saved.description, *CODEC.encode(classifier))
    path = tmp_path / f"again-{version}.safetensors"
    path.write_bytes(saved.to_bytes())
    assert without_labels.models.import_file(path).format_version == version
    assert_frozen_answers(without_labels.predict(model_name=path.stem).nodes, "default")


@pytest.mark.parametrize("name", GAP_MODELS)
def test_a_released_gap_model_cuts_no_more_relationships(gp, name):
    edges = pd.read_parquet(FOLDER / "graph" / "edges.parquet")
    result = gp.partition(model_name=name, parts=3, refine=False, device="cpu", concurrency=1)
    now, then = (
        np.count_nonzero(part.to_numpy()[edges.source] != part.to_numpy()[edges.target])
        for part in (result.nodes["partitionId"], FROZEN[f"{name}/part"])
    )
    # Annealing magnifies the differences in rounding between processors.
    assert now <= 1.03 * then < len(edges) / 2


@pytest.mark.parametrize("name", ["default", "gcn"])
def test_a_released_classifier_answers_by_key_as_for_the_whole_graph(gp, name):
    expected = gp.predict(model_name=name).nodes.iloc[7]
    (found,) = gp.predict(model_name=name, keys=[expected["id"]]).predictions
    assert found["predictedProbability"] == pytest.approx(expected.predictedProbability, abs=1e-5)
