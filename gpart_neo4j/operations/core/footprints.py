"""What each kind of work needs. `benchmarks/memory.py` holds the host's figures to real peaks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpart_neo4j.features import MAX_AGGREGATE_COLUMNS
from gpart_neo4j.learning.memory import host_bytes
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.tasks.links.effort import EFFORTS
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.network_size import Dimensions
from gpart_neo4j.operations.core.estimates import Footprint, MemoryUsage
from gpart_neo4j.partitioning import limits
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.native.interpreters import is_installed
from gpart_neo4j.runtime import spill
from gpart_neo4j.stores.request import Size

if TYPE_CHECKING:
    from gpart_neo4j.learning.node_model import NodeModel

_SCORING = Footprint(220e6, 150, 50)
_LEAN = Footprint(255e6, 330, 58)
_LEAN_SPILLED = Footprint(255e6, 120, 42)
_THOROUGH = Footprint(280e6, 200, 210)
_TENSORS = Footprint(150e6, limits.GPU_BYTES_PER_EDGE, limits.GPU_BYTES_PER_EDGE)
_HOST_TENSORS = Footprint(150e6, 110, 70)
_RANK_TENSORS = Footprint(150e6, 90, 30)
_BYTES_PER_GROUPED_NODE = 200
_TORCH = 650_000_000
_TRAINING = Footprint(900e6, 13_000, 65, 20)
_APPLYING = Footprint(830e6, 12_000, 65, 20)
_EMBEDDING = Footprint(900e6, 2_000, 100, 20)
_BYTES_PER_DIMENSION = 64
_EXPORTING = Footprint(700e6, 500, 100, 16)
_LINKS = Footprint(900e6, 1_000, 300, 20)
_BYTES_PER_FACTOR = 20
_BYTES_PER_LINK = 300
_BATCHES = Footprint(500e6, 12_000, 25, 4)
_MAX_FOR_BATCHES = 8_000_000_000
_COLUMNS_PER_AGGREGATED = 32

_USUAL_OPTIONS = TrainingOptions()
_USUAL_NETWORKS = _USUAL_OPTIONS.typical_networks()
_USUAL_GAP = GapSettings()

_SMALLER = "Lower `hidden_size` or `layers`"
_RANKS = (
    "Name fewer `feature_properties`, select less with `node_labels`, or share the graph out "
    "over machines with torchrun"
)


def scoring(size: Size) -> MemoryUsage:
    return MemoryUsage(_SCORING.of(size))


def native(size: Size, parts: int, method: str, quality: str) -> MemoryUsage:
    """METIS and KaMinPar are lean. Mt-KaHyPar also keeps a gain for each node and part."""
    on_device, has_kaminpar = _TENSORS.of(size), is_installed("kaminpar")
    wants_lean = quality == "fast" or limits.is_large(size.nodes, size.relationships, parts)
    if method == "metis" or (wants_lean and has_kaminpar):
        is_spilled = method != "metis" and 4 * size.relationships >= spill.MIN_BYTES
        return MemoryUsage((_LEAN_SPILLED if is_spilled else _LEAN).of(size), on_device)
    gains = 4 * parts * size.nodes * limits.gain_table_fits(size.nodes, parts)
    advice = (
        "Set `quality` to fast" if has_kaminpar else "Install KaMinPar, or set `method` to metis"
    )
    return MemoryUsage(_THOROUGH.of(size) + gains, on_device, advice)


def multilevel(size: Size) -> MemoryUsage:
    return MemoryUsage(_TORCH + _HOST_TENSORS.of(size), _TENSORS.of(size), "Set `method` to auto")


def multilevel_share(share: Size, ranks: int) -> MemoryUsage:
    """For one of several ranks, which has its `share` of the relationships but every node."""
    size = replace(share, nodes=share.nodes * ranks)
    advice = "Use more ranks, on more machines"
    return MemoryUsage(_TORCH + _RANK_TENSORS.of(size), _TENSORS.of(size), advice)


def with_groups(cut: MemoryUsage, share: Size, ranks: int) -> MemoryUsage:
    """`balance_by` runs the multilevel engine on the host, after the `cut` of any method."""
    engine = multilevel_share(share, ranks) if ranks > 1 else multilevel(share)
    host = engine.host + _BYTES_PER_GROUPED_NODE * share.nodes * ranks
    return cut if cut.host >= host else MemoryUsage(host, cut.device)


def gap(
    size: Size, parts: int, settings: GapSettings = _USUAL_GAP, is_one_graph: bool = True
) -> MemoryUsage:
    """If `size` adds several graphs up, the caller must hold each one to GAP's limit."""
    if is_one_graph:
        limits.require_gap_fits(size.nodes, parts)
    soft = Footprint(200e6, 3000 + 60 * parts, 300, 24).of(size)
    extra = max(0, _gap_network(size, parts, settings) - _gap_network(size, parts, _USUAL_GAP))
    advice = _SMALLER if extra > soft else "Lower `parts`, or partition with `method` auto"
    return MemoryUsage(_TORCH + soft + extra, soft + extra, advice)


def training(size: Size, options: TrainingOptions = _USUAL_OPTIONS) -> MemoryUsage:
    """For `classify`. Training checks again once it knows the classes and the encoded inputs."""
    dims = replace(_dimensions(size), outputs=max(2, size.classes))
    return _with_networks(_TRAINING, size, options.typical_networks(), dims, is_training=True)


def predicting(size: Size, model: "NodeModel | None" = None) -> MemoryUsage:
    """For `predict` and `sync`."""
    networks, dims = _USUAL_NETWORKS, _dimensions(size)
    if model is not None:
        ensemble = model.ensemble
        networks = [network.hparams for network in ensemble.networks]
        inputs, outputs = len(model.encoding.plain_columns), len(ensemble.blend.bias)
        dims = replace(dims, inputs=inputs, outputs=outputs, relations=model.schema.num_relations)
    return _with_networks(_APPLYING, size, networks, dims, is_training=False)


def predicting_links(size: Size, top_k: int, quality: str) -> MemoryUsage:
    """For `predict-links`: the graph, the factorisation, and the links with their paths."""
    advice = "Lower `top_k` or `quality`, or select less with `node_labels`"
    answer = _BYTES_PER_LINK * min(top_k, size.nodes) * size.nodes
    vectors = _BYTES_PER_FACTOR * EFFORTS[quality].width(size.nodes) * size.nodes
    return MemoryUsage(_LINKS.of(size) + vectors + answer, _for_batches(size), advice)


def embedding(size: Size, dimensions: int, model: "NodeModel | None" = None) -> MemoryUsage:
    """For `embed`, with the supervised `model` whose hidden layers it takes."""
    vectors = Footprint(30_000 * dimensions, _BYTES_PER_DIMENSION * dimensions).of(size)
    if model is not None:
        usage = predicting(size, model)
        return replace(usage, host=usage.host + vectors)
    host = _EMBEDDING.of(size) + vectors + _for_relationship_properties(size)
    advice = "Lower `dimensions`, name fewer `feature_properties`, or select less"
    return MemoryUsage(host, _TENSORS.of(size), advice)


def exporting(size: Size, dense_values: int = 0) -> MemoryUsage:
    """For `to_pyg`, with the values that text and categories become, once those are known."""
    advice = "Name fewer `feature_properties`, lower `text_dimensions`, or select less"
    # Each is held in its block, and again when the blocks are put side by side.
    return MemoryUsage(_EXPORTING.of(size) + 8 * dense_values, advice=advice)


def _dimensions(size: Size) -> Dimensions:
    return Dimensions(size.nodes, round(size.values_per_node), edges=2 * size.relationships)


def _with_networks(
    usual: Footprint,
    size: Size,
    networks: Sequence[Hyperparameters],
    dims: Dimensions,
    is_training: bool,
) -> MemoryUsage:
    """The measured footprint of the default networks, and what these need beyond them."""
    covered = host_bytes(_USUAL_NETWORKS, Dimensions(dims.nodes, dims.inputs), is_training)
    extra = max(0, host_bytes(networks, dims, is_training) - covered)
    advice = _SMALLER if is_training and extra > usual.of(size) else _RANKS
    host = usual.of(size) + _for_relationship_properties(size)
    if host > 2 * usual.of(size) and is_training:
        advice = "Name fewer `relationship_properties`"
    return MemoryUsage(host + extra, _for_batches(size) + extra, advice)


def _for_relationship_properties(size: Size) -> int:
    """A column for each, and its aggregates at both ends."""
    aggregates = min(MAX_AGGREGATE_COLUMNS, _COLUMNS_PER_AGGREGATED * size.relationship_properties)
    each = 24 * size.relationship_properties + 20 * size.values_per_relationship
    return int(each * size.relationships + 12 * aggregates * size.nodes)


def _gap_network(size: Size, parts: int, settings: GapSettings) -> int:
    """The bytes of the weights, of one step's hidden values, and of one layer on all nodes."""
    width, layers = settings.hidden_size, settings.layers
    weights = width * ((2 * layers - 1) * width + settings.heads * parts)
    sampled = min(size.nodes, settings.nodes_per_step(size.nodes, parts) * settings.reach)
    return 24 * weights + 20 * width * max(sampled * (layers + 1), size.nodes)


def _for_batches(size: Size) -> int:
    """A GPU that has less takes smaller ones."""
    return min(_MAX_FOR_BATCHES, _BATCHES.of(size))
