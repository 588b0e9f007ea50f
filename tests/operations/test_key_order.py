"""With one thread, a model does not depend on the order in which the graph is stored."""

import numpy as np
import pandas as pd

from gpart_neo4j import GPart


def test_shuffled_tables_give_the_same_answers_in_their_own_order():
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(60), ":LABEL": [*"AAB"] * 20, "x": rng.normal(size=60)})
    nodes["y"] = (nodes.x > 0).astype(str).where(nodes[":LABEL"] == "A")
    edges = pd.DataFrame(rng.integers(60, size=(300, 2)), columns=["source", "target"])
    edges["amount"] = rng.random(300)
    answers = []
    for seed in range(2):
        shuffled = [own.sample(frac=1, random_state=seed) for own in (nodes, edges)]
        result = GPart.from_frames(*shuffled).classify(
            target_property="y", method="sage", epochs=3, hidden_size=8, concurrency=1
        )
        assert result.nodes["id"].tolist() == shuffled[0].dropna()["id"].tolist()
        answers.append(result.nodes.sort_values("id", ignore_index=True))
    pd.testing.assert_frame_equal(*answers, check_exact=True)
