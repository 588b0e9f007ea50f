"""Which rows of a table one rank reads."""

from dataclasses import dataclass

from gpart_neo4j.errors import UsageError


@dataclass(frozen=True)
class RowShare:
    """The `rank`-th of `size` consecutive runs of rows."""

    rank: int = 0
    size: int = 1

    def of(self, count: int) -> slice:
        """This share of `count` rows, bytes or files."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)


ALL_ROWS = RowShare()


class IndivisibleError(UsageError):
    """A table can only be understood as a whole."""
