"""The demo's graph, which needs no download: scikit-learn's copy of the UCI handwritten digits."""

import numpy as np
import pyarrow as pa
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from gpart_neo4j.datasets.public import graph_tables
from gpart_neo4j.stores.files.tables import Tables

_NEIGHBORS = 8
_LABELLED_ONE_IN = 5


def digits() -> Tables:
    """A nearest-neighbour graph of the images.

    Every node has its class in `truth`. One in five also has it in `digit`, to train on.
    """
    pixels, truth = load_digits(return_X_y=True)
    hidden = np.random.default_rng(0).permutation(len(truth)) % _LABELLED_ONE_IN > 0
    return graph_tables(
        np.stack(kneighbors_graph(pixels, _NEIGHBORS).nonzero()),
        pixels=pixels,
        digit=pa.array(truth, mask=hidden),
        truth=truth,
    )
