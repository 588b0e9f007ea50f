"""`quality: best`, through the public interface."""

import numpy as np
import pytest

from gpart_neo4j import GPart
from tests.graphs import communities, noisy_features, write_folder


@pytest.mark.parametrize("method", ["auto", "multilevel"])
def test_the_best_partition_is_balanced_and_cuts_fewer_edges(tmp_path, method):
    y, edges = communities(1000, 10, affinity=0.6)
    gp = GPart.from_files(write_folder(tmp_path, edges, y=y))
    fast, best = (
        gp.partition(parts=8, method=method, quality=quality, device="cpu", concurrency=1)
        for quality in ("fast", "best")
    )
    part = best.nodes.sort_values("id").partitionId.to_numpy()
    assert best.edge_cut == (part[edges[:, 0]] != part[edges[:, 1]]).sum() < fast.edge_cut
    assert np.bincount(part).max() <= 1.03 * 1000 / 8


def test_the_best_classifier_tries_more_networks_and_is_saved_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    y, edges = communities(300)
    kind = [label if node % 3 == node // 3 % 3 else None for node, label in enumerate(y.tolist())]
    gp = GPart.from_files(write_folder(tmp_path, edges, kind=kind, x=noisy_features(y, 2)))
    keys = {"target_property": "kind", "epochs": 15, "device": "cpu"}
    balanced, best = gp.classify(**keys), gp.classify(**keys, quality="best", model_name="m")
    assert len(best.candidates) > len(balanced.candidates)
    is_hidden = np.equal(kind, None)
    assert (best.nodes.predictedClass == y)[is_hidden].mean() > 0.9
    served = gp.predict(model_name="m", device="cpu").nodes
    assert served.predictedClass[is_hidden].equals(best.nodes.predictedClass[is_hidden])
