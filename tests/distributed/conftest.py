import numpy as np
import pytest

from tests.graphs import communities, noisy_features, write_folder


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
