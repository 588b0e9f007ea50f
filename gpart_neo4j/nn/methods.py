"""The table of networks. Importing this does not load torch.

To add a method, write its `Network` in `models/` and give it a line in `METHODS`.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from gpart_neo4j.errors import UsageError
from gpart_neo4j.nn import network_size
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, Hyperparameters
from gpart_neo4j.nn.network_size import Dimensions, NetworkSize

if TYPE_CHECKING:
    from gpart_neo4j.nn.models.network import Network, Shape


@dataclass(frozen=True)
class Method:
    """A kind of network, and what training needs to know about it."""

    network: str
    """`file:Class` in `models/`. It is called with a `Shape` and the `Hyperparameters`."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Hyperparameters` in which it differs from their defaults."""
    size: Callable[[Hyperparameters, Dimensions], NetworkSize] = network_size.residual
    """The formula for its memory."""
    paper: Mapping[str, Any] | None = None
    """The published settings, if it offers `preset: paper`."""
    paper_halving: int | None = None
    """With those, after how many epochs the learning rate halves each time."""
    paper_patience: int | None = None
    """With those, after how many epochs without a lower validation loss training stops."""
    uses_types: bool = False
    """Whether `by_relation` is switched on where the graph has several types, or weights. A network
    that always needs relations sets `by_relation` in its `defaults` instead."""
    separate_types: int = 6
    """How many of the most frequent types it keeps separate. The others count as one."""
    uses_weights: bool = True
    """Whether its layers use the edge weights. The products of an `Adjacency` apply them, but a
    PyG layer has to be given `adj.edges.edge_weight`."""
    is_public: bool = True
    """Whether the `method` key can name it."""


USER_NETWORK = "network"
"""The method that trains what `Hyperparameters.factory` makes."""

# A good start for any `ResidualNetwork`.
_DEEP = {"dropout": 0.4, "input_dropout": 0.2, "learning_rate": 0.02, "weight_decay": 0.1}
_DEEP |= {"components": 256}
_ROW_WISE = {"layers": 1, "input_dropout": 0.2, "weight_decay": 0.1, "symmetric": True}
_SLOW_ADAM = {"epochs": 1000, "learning_rate": 0.001}

METHODS = {
    "graph-inception": Method(
        "graph_inception:graph_inception",
        _ROW_WISE | {"hidden_size": 96, "epochs": 20, "learning_rate": 0.007, "components": 128},
        network_size.graph_inception,
        paper={"hidden_size": 128, "epochs": 1000, "learning_rate": 0.005, "batch_size": 128},
        paper_halving=200,
        paper_patience=10,
        uses_types=True,
    ),
    "cluster-gcn": Method(
        "cluster_gcn:ClusterGcn",
        {"hidden_size": 128, "layers": 3, "epochs": 60, "components": 256}
        | {"batch_size": NODES_PER_BATCH},
        network_size.cluster_gcn,
        paper={"hidden_size": 400, "layers": 4, "epochs": 200, "weight_decay": 0},
    ),
    "n-gcn": Method(
        "n_gcn:NGcn",
        {"hidden_size": 32, "epochs": 150, "dropout": 0.5, "components": 256},
        network_size.n_gcn,
        paper={"hidden_size": 16, "scales": 6, "epochs": 600},
    ),
    "sage": Method(
        "sage:Sage", _DEEP | {"layers": 3}, network_size.sage, _SLOW_ADAM, uses_types=True
    ),
    "gcn": Method("gcn:Gcn", _DEEP, paper=_SLOW_ADAM),
    "gat": Method("gat:Gat", _DEEP, network_size.pyg_layers),
    "rgcn": Method(
        "rgcn:Rgcn",
        _DEEP | {"hidden_size": 32, "by_relation": True},
        network_size.pyg_layers,
        separate_types=32,
        uses_weights=False,
    ),
    USER_NETWORK: Method(
        "pyg_adapter:PygAdapter",
        {"hidden_size": 128, "epochs": 200, "muon": False, "components": 256},
        network_size.user_network,
        separate_types=32,
        uses_weights=False,
        is_public=False,
    ),
    "deep-sage": Method(
        "deep_sage:DeepSage",
        {"hidden_size": 32, "layers": 12, "epochs": 150, "components": 128}
        | {"learning_rate": 0.04, "weight_decay": 0.5},
        network_size.sage,
    ),
    "mlp": Method(
        "mlp:Mlp",
        _ROW_WISE | {"epochs": 10, "learning_rate": 0.002},
        network_size.mlp,
        is_public=False,
    ),
}


def tuned(method: str) -> Hyperparameters:
    """A method's default settings, before they are fitted to a graph."""
    return Hyperparameters(method, **METHODS[method].defaults)


def as_published(method: str) -> Hyperparameters:
    """A method's settings in its paper, with plain Adam on the raw features."""
    plain = replace(tuned(method), muon=False, weight_decay=5e-5, components=0, input_dropout=0)
    return replace(plain, paper=True, **METHODS[method].paper or {})


def build(shape: "Shape", hparams: Hyperparameters) -> "Network":
    """An untrained network. Its file is imported only now, since PyG takes seconds to import."""
    with warnings.catch_warnings():
        # PyG still calls it on import. Users of gpart can do nothing about that.
        warnings.filterwarnings("ignore", "`torch.jit.script`")
        make = resolve_name(f"{__package__}.models.{METHODS[hparams.method].network}")
    try:
        network: Network = make(shape, hparams)
    except TypeError as error:
        # PyG 2.8 calls this private function of `typing` in a way that Python 3.15 refuses.
        if "_eval_type" not in str(error):
            raise
        raise UsageError(
            f"`method` {hparams.method} needs PyG's layers, which do not run on this Python yet. "
            "Use Python 3.14, or another `method`."
        ) from error
    return network


def size_of(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    """The size of a network and its head, on inputs that are not yet reduced to components.

    Its `batch_width` includes the messages on a node's edges.
    """
    inputs = min(dims.inputs, hparams.components or dims.inputs) + hparams.spectral
    seen = replace(dims, inputs=inputs, relations=dims.relations if hparams.by_relation else 0)
    size = METHODS[hparams.method].size(hparams, seen)
    messages = hparams.layers * size.edge_width * dims.edges // max(1, dims.nodes)
    return size._replace(batch_width=size.batch_width + dims.outputs + messages)
