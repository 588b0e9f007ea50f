"""A limit on how long a run may take."""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Deadline:
    """A number of seconds from when it was made."""

    seconds: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float:
        return self.start + self.seconds - time.monotonic()

    def share(self, fraction: float) -> "Deadline":
        """The moment at which `fraction` of the time that is now left has gone."""
        return Deadline(fraction * self.seconds_left)

    def is_late(self, seconds_needed: float = 0) -> bool:
        return self.seconds_left < seconds_needed


NEVER = Deadline()
