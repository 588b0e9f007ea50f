"""Graph-Inception (Li and Zhang): convolutions of several sizes, weighed by an LSTM's gates.

Branch K is a Chebyshev convolution of size K, `sum_{j<K} T_j(L) x W_j`, so it sees K - 1 hops.
The LSTM reads the branches from the smallest to the largest.
"""

from collections.abc import Callable
from itertools import accumulate

import torch
from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency, GraphAdjacency
from gpart_neo4j.nn.dropout import Dropout, dropout
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch, dense
from gpart_neo4j.nn.models.layers import ROWS_PER_PASS, BlockLinear, Lstm
from gpart_neo4j.nn.models.network import Network, ResidualNetwork, Shape

# Training hides all nearby labels from this share of the nodes, as a graph without labels would.
_LABEL_DROPOUT = 0.2
# And their own inputs from this share, or it would memorise those and ignore the neighbours.
_SELF_DROPOUT = 0.5


def graph_inception(shape: Shape, hparams: Hyperparameters) -> Network:
    """The published network, or one of our two faster forms."""
    if hparams.paper:
        return PaperInception(shape, hparams)
    if hparams.precomputed:
        return PrecomputedInception(shape, hparams)
    size, relations = hparams.hidden_size, shape.num_relations if hparams.relation_terms else 0
    return ResidualNetwork(shape, hparams, lambda: InceptionBlock(size, hparams.scales, relations))


def chebyshev_terms(x: Tensor, adj: Adjacency, count: int) -> list[Tensor]:
    """`T_j(L) x`, where `L = -D^-1/2 A D^-1/2` is the Laplacian scaled to lie within [-1, 1]."""
    terms = [x]
    while len(terms) < count:
        step = -adj.symmetric(terms[-1], loops=False)
        terms.append(step if len(terms) == 1 else 2 * step - terms[-2])
    return terms


def power_terms(x: Tensor, step: Callable[[Tensor], Tensor], count: int) -> list[Tensor]:
    """Polynomials of the same degrees in the basis of powers, which trains faster."""
    return list(accumulate(range(count - 1), lambda term, _: step(term), initial=x))


class PaperInception(Network):
    """As published: each branch has its own weights, and the LSTM's last state goes to an MLP."""

    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        size = hparams.hidden_size
        self.blocks = nn.ModuleList(
            PaperBlock(size if depth else shape.in_channels, size, hparams)
            for depth in range(hparams.layers)
        )
        self.dense, self.out_channels = _dense(size, hparams.dropout), size

    def forward(self, batch: Batch) -> Tensor:
        h = dense(batch.x)
        for block in self.blocks:
            h = block(h, batch.adj)
        embeddings: Tensor = self.dense(h)
        return embeddings


class PaperBlock(nn.Module):
    def __init__(self, in_channels: int, size: int, hparams: Hyperparameters) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Linear(k * in_channels, size) for k in range(1, hparams.scales + 1)
        )
        self.dropout = Dropout(hparams.dropout)
        self.lstm = Lstm(size, size)

    def terms(self, x: Tensor, adj: Adjacency) -> Tensor:
        return torch.cat(chebyshev_terms(x, adj, len(self.branches)), dim=1)

    def scales(self, terms: Tensor) -> Tensor:
        """(scales, nodes, size)"""
        return torch.stack([branch(terms[:, : branch.in_features]) for branch in self.branches])

    def forward(self, x: Tensor, adj: Adjacency) -> Tensor:
        chunks = map(self.scales, self.terms(x, adj).split(ROWS_PER_PASS))
        return torch.cat([self.lstm.last_state(self.dropout(scales.relu())) for scales in chunks])


class InceptionBlock(nn.Module):
    """Our form, for stacking. The branches share their weights, so each adds one term."""

    def __init__(self, size: int, scales: int, relations: int) -> None:
        super().__init__()
        self.terms = nn.ModuleList(nn.Linear(size, size) for _ in range(scales))
        self.gates = nn.Linear(size, scales)
        self.relations = BlockLinear(relations, size, size) if relations else None

    def forward(self, h: Tensor, adj: GraphAdjacency) -> Tensor:
        # An LSTM would cost eight times the convolutions, so here one layer sets the gates.
        gates = 2 * self.gates(h).sigmoid()
        terms = zip(self.terms, power_terms(h, adj.mean, len(self.terms)), gates.T, strict=True)
        out = torch.stack([gate[:, None] * linear(term) for linear, term, gate in terms]).sum(0)
        return out if self.relations is None else out + self.relations(adj.means_by_relation(h))


class PrecomputedInception(Network):
    """One block on terms that were computed beforehand, on the uncut graph.

    A row holds the terms side by side, and then the `shape.context_channels` columns.
    """

    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        size, self.shape, self.input_dropout = hparams.hidden_size, shape, hparams.input_dropout
        self.terms = nn.ModuleList(
            nn.Linear(shape.in_channels, size) for _ in range(hparams.scales)
        )
        self.context = nn.Linear(shape.context_channels, size)
        self.activate = nn.Sequential(nn.LayerNorm(size), nn.ReLU(), Dropout(hparams.dropout))
        self.lstm = Lstm(size, size)
        self.dense, self.out_channels = _dense(size, hparams.dropout), size

    def forward(self, batch: Batch) -> Tensor:
        shape = self.shape
        widths = [shape.in_channels] * len(self.terms) + [shape.context_channels]
        *terms, context = dense(batch.x).split(widths, dim=1)
        if self.training and shape.label_channels:
            context = context.clone()
            context[:, -shape.label_channels :] *= torch.rand_like(context[:, :1]) > _LABEL_DROPOUT
        parts = [
            linear(dropout(term, self.input_dropout, self.training))
            for linear, term in zip(self.terms, terms, strict=True)
        ]
        if self.training and len(parts) > 1:
            parts[0] = parts[0] * (torch.rand_like(context[:, :1]) > _SELF_DROPOUT)
        # The smallest branch stays a node's own inputs, which is all that some graphs need.
        parts[len(parts) > 1] = parts[len(parts) > 1] + self.context(context)
        scales = self.activate(torch.stack(list(accumulate(parts))))
        embeddings: Tensor = self.dense(self.lstm.last_state(scales) + scales.mean(dim=0))
        return embeddings


def _dense(size: int, rate: float) -> nn.Module:
    """The hidden layer of the final MLP. The task's head is its second layer."""
    return nn.Sequential(nn.Linear(size, size), nn.ReLU(), Dropout(rate))
