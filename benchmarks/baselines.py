"""What a user would otherwise train, written on scikit-learn and PyG."""

import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from torch import nn
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv, LabelPropagation, SAGEConv
from torch_geometric.utils import remove_self_loops, to_torch_csr_tensor, to_undirected

from gpart_neo4j.learning.tasks.classification import metrics

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


@dataclass
class Data:
    x: np.ndarray
    y: np.ndarray
    edge_index: torch.Tensor
    split: np.ndarray
    metric: str

    @classmethod
    def read(cls, folder, metric=None):
        nodes = pd.read_parquet(folder / "nodes.parquet")
        edges = torch.tensor(
            pd.read_parquet(folder / "edges.parquet")[["source", "target"]].values.T
        )
        if "features" in nodes:
            x = np.stack(nodes.features)
        else:
            x = MultiLabelBinarizer().fit_transform(nodes.tags)
        if isinstance(nodes.category[0], np.ndarray):
            y, metric = MultiLabelBinarizer().fit_transform(nodes.category) > 0, "F1_MICRO"
        else:
            y = np.unique(nodes.category, return_inverse=True)[1]
        edge_index = to_undirected(remove_self_loops(edges)[0], num_nodes=len(x))
        return cls(
            x.astype(np.float32), y, edge_index, nodes.split.to_numpy(), metric or "ACCURACY"
        )

    @property
    def num_classes(self):
        return self.y.shape[1] if self.y.ndim == 2 else self.y.max() + 1

    def score(self, probability, split):
        rows = self.split == split
        own = np.asarray(probability)[rows]
        decided = own > 0.5 if self.y.ndim == 2 else own.argmax(axis=1)
        return metrics.score(self.metric, self.y[rows], decided, own, 1)

    def test_score_of_best(self, probabilities):
        return self.score(max(probabilities, key=lambda p: self.score(p, "val")), "test")


def logistic_regression(data):
    train = data.split == "train"
    x = StandardScaler().fit_transform(data.x) if data.x.shape[1] < 100 else data.x
    models = [LogisticRegression(C=c, max_iter=300) for c in (0.03, 0.3, 3)]
    if data.y.ndim == 2:
        models = map(OneVsRestClassifier, models)
    return data.test_score_of_best(m.fit(x[train], data.y[train]).predict_proba(x) for m in models)


def label_propagation(data):
    y = torch.tensor(data.y)
    y, train = y.float() if y.ndim == 2 else y, torch.tensor(data.split == "train")
    adjacency = data.edge_index
    spread = [LabelPropagation(20, alpha)(y, adjacency, train) for alpha in (0.5, 0.9)]
    if y.ndim == 1:
        spread = [functional.normalize(z, p=1) for z in spread]
    return data.test_score_of_best(spread)


class Network(nn.Module):
    """The classic networks as Luo et al. 2024 set them up."""

    def __init__(self, data, conv, layers, size, dropout, residual):
        super().__init__()
        sizes = [data.x.shape[1], *[size] * (layers - 1)]
        self.convs = nn.ModuleList(conv(width, size) for width in sizes)
        self.skips = nn.ModuleList(nn.Linear(width, size) for width in sizes if residual)
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in sizes)
        self.dropout, self.head = nn.Dropout(dropout), nn.Linear(size, data.num_classes)

    def forward(self, x, adjacency):
        for depth, conv in enumerate(self.convs):
            h = conv(x, adjacency) + (self.skips[depth](x) if self.skips else 0)
            x = self.dropout(self.norms[depth](h).relu())
        return self.head(x)


RESIDUAL_SAGE = (SAGEConv, 3, 128, 0.3, True)
PUBLISHED = {
    "amazon-photo": (SAGEConv, 6, 64, 0.2, True),
    "amazon-computers": (lambda *sizes: GATConv(*sizes, add_self_loops=False), 2, 64, 0.5, False),
    "amazon-computers, GCN": (lambda *sizes: GCNConv(*sizes, cached=True), 3, 512, 0.5, False),
}


def train(data, shape, device, seed, epochs=200, rate=0.005, normalize=False):
    """Full batch. For each epoch: the seconds so far, and the validation and test scores."""
    torch.manual_seed(seed)
    start = time.perf_counter()
    x = torch.tensor(data.x, device=device)
    if normalize:
        x = functional.normalize(x, p=1)
    elif x.shape[1] < 100:
        x = (x - x.mean(0)) / x.std(0).clamp(min=1e-6)
    network = Network(data, *shape).to(device)
    graph = data.edge_index.to(device)
    if not isinstance(network.convs[0], GATConv):
        graph = to_torch_csr_tensor(graph, size=len(x))
    y, rows = (
        torch.tensor(data.y, device=device),
        torch.tensor(data.split == "train", device=device),
    )
    optimizer = torch.optim.Adam(network.parameters(), rate, weight_decay=5e-5 * (y.ndim == 1))
    objective = (
        functional.cross_entropy if y.ndim == 1 else functional.binary_cross_entropy_with_logits
    )
    curve = []
    for _ in range(epochs):
        optimizer.zero_grad()
        objective(
            network.train()(x, graph)[rows], y[rows].float() if y.ndim == 2 else y[rows]
        ).backward()
        optimizer.step()
        with torch.no_grad():
            logits = network.eval()(x, graph)
        probability = (logits.sigmoid() if y.ndim == 2 else logits.softmax(dim=1)).cpu()
        scores = (data.score(probability, split) for split in ("val", "test"))
        curve.append((time.perf_counter() - start, *scores))
    return pd.DataFrame(curve, columns=["seconds", "val", "test"])


def at_best_epoch(curve):
    return curve.test[curve.val.idxmax()]
