"""The keys of `sync`, which it hands to each operation whose results it refreshes."""

from pydantic import Field

from gpart_neo4j.operations.config.common import OutputProperty, RunKeys, ThreadKeys


class SyncConfig(RunKeys, ThreadKeys):
    """Bring written results up to date with the graph, and write only the values that change."""

    write_property: OutputProperty = None
    """The result to update. Default: every result."""
    max_moves: float | None = Field(default=None, ge=0, le=1)
    """The share of old nodes that may change part. Default: by how much changed, up to 0.02."""
    parts: int | None = Field(default=None, ge=1)
    """Grow or shrink a partition to this many parts."""
    dry_run: bool = False
    """Report what would change, and write nothing."""
    overwrite: bool = False
    """Also replace the values that someone has set or edited."""

    def writes(self) -> set[str] | None:
        return super().writes() or None
