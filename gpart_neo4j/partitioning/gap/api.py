"""What the rest of gpart calls. Unlike `settings`, this loads torch."""

from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.partitioning.gap.direct import cut_by_training
from gpart_neo4j.partitioning.gap.file_format import codec
from gpart_neo4j.partitioning.gap.model import GapModel
from gpart_neo4j.partitioning.gap.reuse import train

__all__ = ["cut_by_training", "load", "train"]


def load(saved: SavedModel) -> GapModel:
    return codec().decode(GapModel, saved.architecture, saved.arrays)  # type: ignore[type-abstract]
