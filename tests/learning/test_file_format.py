"""A classifier's file holds all that shapes its answers, and damage to it is noticed."""

import copy
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from gpart_neo4j import GPart, GPartError
from gpart_neo4j.learning.serialization import migration
from gpart_neo4j.learning.serialization.file_format import RECORDS
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.partitioning.gap import file_format as gap

RELEASED = Path(__file__).parents[1] / "released" / "models"


@pytest.fixture(scope="module")
def saved():
    """A model in format 2 in which every candidate has a say, and a sine is in use."""
    old = SavedModel.from_bytes((RELEASED / "default.safetensors").read_bytes(), "default")
    architecture = copy.deepcopy(migration.upgraded(old.architecture))
    ensemble = architecture["ensemble"]
    ensemble["blend"]["weights"] = [0.2] * len(ensemble["blend"]["weights"])
    ensemble["members"][-1]["hyperparameters"]["sine"] = True
    return SavedModel(old.kind, old.description, architecture, old.arrays)


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path))
    gp = GPart.from_files(RELEASED / "graph")

    def with_content(content):
        (tmp_path / "model").write_bytes(content)
        gp.models.import_file(tmp_path / "model", replace_model=True)
        return gp.predict(model_name="model").nodes["predictedProbability"]

    return with_content


def edited(saved, key, change):
    """The file, with `change` applied to each value under `key`. `None` removes them."""

    def visit(value):
        if isinstance(value, dict):
            kept = {k: v for k, v in value.items() if change or k != key}
            return {k: change(v) if k == key else visit(v) for k, v in kept.items()}
        return [*map(visit, value)] if isinstance(value, list) else value

    return replace(saved, architecture=visit(saved.architecture)).to_bytes()


@pytest.mark.parametrize(("kind", "attributes"), [*RECORDS.values(), *gap.records().values()])
def test_every_attribute_has_a_name_in_the_file(kind, attributes):
    saved = [field.name for field in fields(kind) if field.metadata.get("saved", True)]
    assert sorted(attributes.values()) == sorted(saved)
    assert not attributes.keys() & {"type", "array", "entries", "fields"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("clipLimit", 1),
        ("cycleSeconds", [1000, 2000, 7000]),
        ("norm", 1),
        ("maxCharacters", 5),
        ("ngramRange", [2, 2]),
        ("weightGain", 1),
        ("labelGain", 1),
        ("sineFrequency", 1),
        ("folds", 2),
        ("hops", [2, 4, 5]),
        *[
            (key, {"type": "diffusion", "alpha": alpha, "steps": steps})
            for key in ("spread", "correct", "smooth")
            for alpha, steps in [(0.3, 10), (0.8, 1)]
        ],
    ],
)
def test_answers_follow_the_constants_in_the_file(saved, predict, key, value):
    changed = predict(edited(saved, key, lambda _: value))
    assert not np.allclose(changed, predict(saved.to_bytes()), atol=1e-3)


@pytest.mark.parametrize(
    ("key", "change", "reason"),
    [
        ("clipLimit", None, "'scaling.clipLimit' is missing"),
        ("layers", str, "'hyperparameters.layers' has a value of the wrong type"),
        ("idf", lambda _: {"array": "lost"}, "'lost' is missing"),
        ("method", str.upper, "there is no method"),
        ("hiddenSize", lambda size: size + 1, "its weights do not fit"),
        ("columnsApart", lambda count: count - 1, "its weights do not fit"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(saved, predict, key, change, reason):
    with pytest.raises(GPartError, match=f"is damaged: {re.escape(reason)}"):
        predict(edited(saved, key, change))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-10],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b'labelGain\\": 8', b'labelGain\\": 9'),
    ],
    ids=["cut short", "a bit in an array", "a digit in the header"],
)
def test_damaged_bytes_are_refused(saved, predict, damage):
    with pytest.raises(GPartError, match="is damaged"):
        predict(damage(saved.to_bytes()))


def test_a_newer_format_asks_for_an_upgrade(saved, predict):
    with pytest.raises(GPartError, match=r"format 3 .* Upgrade gpart"):
        predict(replace(saved, read_format=3).to_bytes())
