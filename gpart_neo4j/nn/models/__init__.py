"""The networks, one per file. Each maps node inputs and a `Adjacency` to logits."""

from collections.abc import Callable

from torch import nn

from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.cluster_gcn import ClusterGcn
from gpart_neo4j.nn.models.gcn import Gcn
from gpart_neo4j.nn.models.graph_inception import graph_inception
from gpart_neo4j.nn.models.layers import Shape
from gpart_neo4j.nn.models.mlp import Mlp
from gpart_neo4j.nn.models.n_gcn import NGcn
from gpart_neo4j.nn.models.sage import Sage

MODELS: dict[str, Callable[[Shape, Hyperparameters], nn.Module]] = {
    "graph-inception": graph_inception,
    "cluster-gcn": ClusterGcn,
    "n-gcn": NGcn,
    "sage": Sage,
    "gcn": Gcn,
    "mlp": Mlp,
}
