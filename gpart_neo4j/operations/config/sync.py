"""The keys of `sync`, which it hands to each operation whose results it refreshes."""

from typing import Self

from pydantic import Field, model_validator

from gpart_neo4j.operations.config.common import OutputProperty, RunKeys, ThreadKeys
from gpart_neo4j.operations.config.network import NetworkKeys


class SyncConfig(RunKeys, ThreadKeys, NetworkKeys):
    """Bring written results up to date with the graph, and write only the values that change."""

    write_property: OutputProperty = None
    """Updates only the result in this property. By default, every result is updated."""
    write_relationship_type: OutputProperty = None
    """Updates only the links that were written with this relationship type."""
    max_moves: float | None = Field(default=None, ge=0, le=1)
    """Lets at most this fraction of a partition's existing nodes move to another part. By default,
    the limit grows with how much the graph has changed, up to 0.02."""
    parts: int | None = Field(default=None, ge=1)
    """Grows or shrinks a partition to this many parts."""
    dry_run: bool = False
    """Reports what would change, and writes nothing."""
    overwrite: bool = False
    """Also replaces node values that someone else has set or edited."""

    @model_validator(mode="after")
    def _names_one_result(self) -> Self:
        self.forbid_together("write_property", "write_relationship_type")
        return self

    def writes(self) -> set[str] | None:
        return super().writes() or None
