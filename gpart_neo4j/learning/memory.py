"""The host memory that an ensemble needs. Importing this does not load torch."""

from collections.abc import Sequence

from gpart_neo4j.errors import GPartError
from gpart_neo4j.nn.hyperparameters import ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.methods import size_of
from gpart_neo4j.nn.network_size import Dimensions, NetworkSize
from gpart_neo4j.runtime import memory

MAX_BATCH_VALUES = 250_000_000
"""The most inputs, hidden values and edges in one batch, on any device."""

# A weight that is in training also has a gradient, two moments, and the best epoch's copy.
_BYTES_PER_WEIGHT_IN_USE = {True: 24, False: 8}
# A model's file is built, and read, through several copies.
_BYTES_PER_WEIGHT_KEPT = 12
_BYTES_PER_BATCH_VALUE = 24
# A PyG layer gathers each message, and then makes a weighted copy of it.
_BYTES_PER_MESSAGE_VALUE = 10


def host_bytes(networks: Sequence[Hyperparameters], dims: Dimensions, training: bool) -> int:
    """The peak that an ensemble adds to the graph and its features. Its networks take turns."""
    sizes = [size_of(hparams, dims) for hparams in networks]
    turns = [
        _BYTES_PER_WEIGHT_IN_USE[training] * size.weights
        + _BYTES_PER_BATCH_VALUE * training * _batch_values(hparams, size, dims)
        + 4 * dims.nodes * size.graph_width
        + _BYTES_PER_MESSAGE_VALUE * dims.edges * size.edge_width
        for hparams, size in zip(networks, sizes, strict=True)
    ]
    # Every network's outputs are kept, and label propagation has about ten such tables.
    outputs = 4 * dims.nodes * dims.outputs * (len(networks) + 10)
    return (
        max(turns, default=0)
        + outputs
        + _BYTES_PER_WEIGHT_KEPT * sum(size.weights for size in sizes)
    )


def require_memory(networks: Sequence[Hyperparameters], dims: Dimensions) -> None:
    """Refuse training that cannot fit. An estimate before the read could only guess `dims`."""
    needed, free = host_bytes(networks, dims, training=True), memory.available()
    if needed > free:
        raise GPartError(
            f"training for {dims.outputs:,} classes on {dims.nodes:,} nodes with {dims.inputs:,} "
            f"inputs needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB "
            "is free. Lower `hidden_size` or `layers`, group the classes, select fewer nodes, or "
            "set GPART_MEMORY to what may be used."
        )


def _batch_values(hparams: Hyperparameters, size: NetworkSize, dims: Dimensions) -> int:
    usual = max(ROWS_PER_STEP, dims.nodes // 100) if hparams.row_wise else dims.nodes
    return min(MAX_BATCH_VALUES, min(dims.nodes, hparams.batch_size or usual) * size.batch_width)
