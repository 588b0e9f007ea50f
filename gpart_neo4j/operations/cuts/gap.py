"""From GAP's keys to its settings, and to the memory that it needs."""

from dataclasses import replace

from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.estimates import MemoryUsage
from gpart_neo4j.partitioning.gap.settings import PAPER, STRUCTURE, GapSettings
from gpart_neo4j.stores.request import Size


def gap_settings(keys: GapKeys, for_reuse: bool = False) -> GapSettings:
    """The preset or the defaults, with the keys that were given. `for_reuse` is for training."""
    chosen = keys.overrides("embedder", "loss", "neighbors")
    default = STRUCTURE if for_reuse and not keys.feature_properties else GapSettings()
    return replace(PAPER if keys.preset else default, **chosen)


def gap_memory(
    keys: GapKeys, size: Size, parts: int, saved: SavedModel | None = None
) -> MemoryUsage:
    """The memory for cutting one graph, with these keys' network or else with a saved one."""
    settings = GapSettings.of_model(saved.architecture) if saved else gap_settings(keys)
    return footprints.gap(size, parts, settings)
