"""Turning GAP's configuration keys into its settings and its memory estimate."""

from dataclasses import replace

from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.estimates import MemoryUsage
from gpart_neo4j.partitioning.gap.file_format import settings_of
from gpart_neo4j.partitioning.gap.settings import PAPER, STRUCTURE, GapSettings
from gpart_neo4j.stores.request import Size


def gap_settings(keys: GapKeys, for_reuse: bool = False) -> GapSettings:
    """Apply the user's keys to the preset or the defaults. `for_reuse` is set by `train-gap`."""
    chosen = keys.overrides("embedder", "loss", "neighbors")
    default = STRUCTURE if for_reuse and not keys.feature_properties else GapSettings()
    return replace(PAPER if keys.preset else default, **chosen)


def gap_memory(
    keys: GapKeys, size: Size, parts: int, saved: SavedModel | None = None
) -> MemoryUsage:
    """Estimate the memory to cut one graph, with a new network or with the `saved` one."""
    settings = settings_of(saved) if saved else gap_settings(keys)
    return footprints.gap(size, parts, settings)
