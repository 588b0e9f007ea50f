"""Several ranks find the leaks that one process does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.learning.screening.screen import fit_encoding, screen
from gpart_neo4j.operations.classify import CLASSIFY
from tests.graphs import column, communities, noisy_features, write_folder
from tests.learning.screening.test_context_leaks import (
    CUSTOMERS,
    KIND,
    TAX_FREE,
    Y,
    orders,
    price_list,
)
from tests.learning.screening.test_screening import TASK
from tests.ranks import on_threads, piece_of, run_on_threads


def decisions(graph):
    sets = TASK.split(TASK.all_nodes(graph))
    found = screen(graph, TASK, sets)
    encoding, left_out = fit_encoding(found.masking(graph), found, sets, None)
    return found.masking, found.node_labels, encoding.properties["tags"], left_out


@pytest.mark.parametrize(
    "owner", [np.arange(len(KIND)) % 2, KIND == "Customer"], ids=["mixed", "by label"]
)
def test_ranks_find_the_leaks_on_neighbours_and_in_tags_that_one_process_does(owner):
    whole = orders({"TaxFree": TAX_FREE}, price_list=price_list(blank="standard"))
    tags = [[f"web{i % 3}", *[f"seg:{y}"] * (i < 300)] for i, y in enumerate(Y)]
    tags = column([*tags, *[None] * (len(KIND) - CUSTOMERS)])
    whole = replace(whole, properties={**whole.properties, "tags": tags})
    alone = decisions(whole)
    assert [name for name, _ in alone[-1]] == ["price_list", "TaxFree", "tags"]
    assert on_threads(lambda comm: decisions(piece_of(whole, owner, comm))) == [alone, alone]


def test_ranks_leave_out_the_leaks_that_one_process_does(tmp_path):
    """One rank has all the labels, and the other the unlabelled nodes and the categories."""
    y, edges = communities()
    known = np.arange(600) < 300
    filed = np.c_[np.arange(300), 600 + y[known]]
    folder = write_folder(
        tmp_path / "graph",
        np.vstack([edges, filed]),
        {"type": ["SIMILAR"] * len(edges) + ["IN"] * 300},
        y=[*y[known].tolist(), *[None] * 303],
        x=[*noisy_features(y, 1).tolist(), *[None] * 3],
        fee=[*np.where(known, 1 + y + np.arange(600) / 999, 0), *[None] * 3],
        part=np.arange(603) >= 300,
    )
    gp = GPart.from_files(folder)
    keys = {"target_property": "y", "partition_property": "part", "quality": "fast", "epochs": 5}
    result = run_on_threads(CLASSIFY, gp, **keys, model_name="leaky")
    assert (result.feature_properties, result.relationship_types) == (["x"], ["SIMILAR"])
    assert {entry["name"] for entry in result.left_out} == {"id", "part", "fee", "IN"}
    pd.testing.assert_frame_equal(result.nodes, gp.predict(model_name="leaky").nodes, atol=1e-4)
