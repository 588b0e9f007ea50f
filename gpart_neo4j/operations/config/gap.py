"""The keys with which `partition` and `train-gap` both set up GAP."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.config.common import Names, TrainingKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.estimates import Needs
from gpart_neo4j.partitioning.gap.settings import PAPER, STRUCTURE, GapSettings
from gpart_neo4j.stores.base import Size


class GapKeys(TrainingKeys):
    embedder: Literal["gcn", "sage"] | None = None
    """GAP's embedder. Default: sage."""
    feature_properties: Names = None
    """Numeric node properties that GAP takes as input. Default: only the graph's structure."""
    preset: Literal["paper"] | None = None
    """Use GAP exactly as published, which cuts far worse."""
    loss: Literal["annealed", "paper"] | None = None
    """GAP's loss: annealed (the default), or the paper's normalised cut plus balance."""
    neighbors: int | None = Field(default=None, ge=1)
    """How many neighbours a node samples per hop in one of GAP's mini-batches."""

    def gap_settings(self, for_reuse: bool = False) -> GapSettings:
        chosen = self.overrides("embedder", "loss", "neighbors")
        default = STRUCTURE if for_reuse and not self.feature_properties else GapSettings()
        return replace(PAPER if self.preset else default, **chosen)

    def gap_needs(self, size: Size, parts: int, saved: SavedModel | None = None) -> Needs:
        """The memory for cutting one graph, with these keys' network or else with a saved one."""
        settings = GapSettings.of_model(saved.architecture) if saved else self.gap_settings()
        return footprints.gap(size, parts, settings)
