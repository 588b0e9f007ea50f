"""A GraphSAGE that trains at a dozen layers, by pre-activation residuals (Li et al. 2020)."""

from torch import Tensor, nn
from torch.nn.functional import gelu

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch
from gpart_neo4j.nn.models.layers import BlockLinear
from gpart_neo4j.nn.models.network import ResidualNetwork, Shape

_MAX_GAIN = 4


class ScaledSageLayer(nn.Module):
    """`[h, D^-1/2 A h] W`. A mean of d neighbours varies less than one does, by that root."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.linear = BlockLinear(2, channels, channels)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        out: Tensor = self.linear([h, adj.mean(h) * adj.degree.sqrt().clamp(max=_MAX_GAIN)])
        return out


class DeepSage(ResidualNetwork):
    """Blocks of `h <- h + dropout(layer(gelu(norm(h)), adj))`."""

    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__(shape, hparams, lambda: ScaledSageLayer(hparams.hidden_size))

    def forward(self, batch: Batch) -> Tensor:
        h: Tensor = self.embed(batch.x)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            h = h + self.dropout(layer(gelu(norm(h)), batch.adj))
        return h
