"""What each kind of work needs. `benchmarks/memory.py` holds the host's figures to real peaks."""

from gpart_neo4j.operations.estimates import Footprint, Needs
from gpart_neo4j.partitioning import limits
from gpart_neo4j.stores.base import Size

_SCORING = Footprint(220e6, 150, 50)
_LEAN = Footprint(255e6, 330, 58)
_THOROUGH = Footprint(280e6, 200, 210)
_TENSORS = Footprint(150e6, limits.GPU_BYTES_PER_EDGE, limits.GPU_BYTES_PER_EDGE)
_TORCH = 650_000_000
_TRAINING = Footprint(900e6, 13_000, 65, 20)
_APPLYING = Footprint(830e6, 12_000, 65, 20)
_BATCHES = Footprint(500e6, 12_000, 25, 4)
_MOST_FOR_BATCHES = 8_000_000_000

_RANKS = (
    "Name fewer `feature_properties`, select less with `node_labels`, or share the graph out "
    "over machines with torchrun"
)


def scoring(size: Size) -> Needs:
    return Needs(_SCORING.of(size))


def native(size: Size, parts: int, is_lean: bool) -> Needs:
    on_device = _TENSORS.of(size)
    if is_lean or limits.is_large(size.nodes, size.relationships, parts):
        return Needs(_LEAN.of(size), on_device)
    gains = 4 * parts * size.nodes
    return Needs(_THOROUGH.of(size) + gains, on_device, "Set `quality` to fast")


def multilevel(size: Size) -> Needs:
    return Needs(_TORCH + _TENSORS.of(size), _TENSORS.of(size), "Set `method` to auto")


def gap(size: Size, parts: int) -> Needs:
    limits.require_room_for_gap(size.nodes, parts)
    soft = Footprint(200e6, 3000 + 60 * parts, 300, 24).of(size)
    return Needs(_TORCH + soft, soft, "Lower `parts`, or partition with `method` auto")


def training(size: Size) -> Needs:
    return Needs(_TRAINING.of(size), _for_batches(size), _RANKS)


def predicting(size: Size) -> Needs:
    return Needs(_APPLYING.of(size), _for_batches(size), _RANKS)


def _for_batches(size: Size) -> int:
    """A GPU that has less takes smaller ones."""
    return min(_MOST_FOR_BATCHES, _BATCHES.of(size))
