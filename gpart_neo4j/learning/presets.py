"""Each method's settings, before they are fitted to a graph. Importing this does not load torch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, Hyperparameters

INCEPTION = Hyperparameters(
    "graph-inception",
    layers=1,
    input_dropout=0.2,
    epochs=10,
    learning_rate=0.007,
    weight_decay=0.1,
    components=128,
    symmetric=True,
)
SAGE = Hyperparameters(
    "sage", layers=3, dropout=0.4, input_dropout=0.2, learning_rate=0.02, weight_decay=0.1
)
TUNED = {
    "graph-inception": replace(INCEPTION, hidden_size=96, epochs=20),
    "sage": replace(SAGE, epochs=100, components=256),
    "gcn": replace(SAGE, method="gcn", layers=2, epochs=100, components=256),
    "cluster-gcn": Hyperparameters(
        "cluster-gcn", 128, layers=3, epochs=60, batch_size=NODES_PER_BATCH, components=256
    ),
    "n-gcn": Hyperparameters("n-gcn", 32, epochs=150, dropout=0.5, components=256),
}
MLP = replace(INCEPTION, method="mlp", components=0, learning_rate=0.002)

_AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "graph-inception": {
        "hidden_size": 128,
        "epochs": 1000,
        "learning_rate": 0.005,
        "batch_size": 128,
    },
    "cluster-gcn": {"hidden_size": 400, "layers": 4, "epochs": 200, "weight_decay": 0},
    "n-gcn": {"hidden_size": 16, "scales": 6, "epochs": 600},
    "sage": {"epochs": 1000, "learning_rate": 0.001},
    "gcn": {"epochs": 1000, "learning_rate": 0.001},
}


def as_published(method: str) -> Hyperparameters:
    plain = replace(TUNED[method], muon=False, weight_decay=5e-5, components=0, input_dropout=0)
    return replace(plain, paper=True, **_AS_PUBLISHED[method])


def typical(
    method: str, quality: str, paper: bool, overrides: Mapping[str, Any]
) -> list[Hyperparameters]:
    """Networks about as large as those that will be trained, for a graph that is not yet read."""
    if method == "auto":
        recipes = [replace(INCEPTION, label_inputs=True), MLP]
        recipes += [] if quality == "fast" else [INCEPTION, INCEPTION, SAGE]
        recipes *= 3 if quality == "best" else 1
    else:
        recipes = [as_published(method) if paper else TUNED[method]]
    return [replace(hparams, **overrides) for hparams in recipes]
