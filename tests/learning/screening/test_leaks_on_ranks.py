import numpy as np
import pandas as pd

from gpart_neo4j import GPart
from tests.graphs import communities, noisy_features, write_folder
from tests.ranks import result_of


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
    keys = ["--target-property", "y", "--partition-property", "part", "--quality", "fast"]
    files = ["--model-name", "leaky", "--output", tmp_path / "ranks.csv"]
    result = result_of("classify", "--graph", folder, *keys, *files)
    assert (result["featureProperties"], result["relationshipTypes"]) == (["x"], ["SIMILAR"])
    assert {entry["name"] for entry in result["leftOut"]} == {"id", "part", "fee", "IN"}
    alone = GPart.from_files(folder).predict(model_name="leaky").nodes
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "ranks.csv"), alone, atol=1e-4)
