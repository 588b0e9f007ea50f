"""How much of the host's memory a run may count on."""

import os
from pathlib import Path

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from gpart_neo4j.errors import UsageError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> int:
    """The bytes in `GPART_MEMORY`, or else the free memory plus what this process holds."""
    if stated := os.environ.get("GPART_MEMORY"):
        try:
            return TypeAdapter(ByteSize).validate_python(stated)
        except ValidationError as error:
            raise UsageError(f"GPART_MEMORY is {stated!r}, but should look like 8GiB.") from error
    free: int = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else "max"
    return free if limit == "max" else min(free, int(limit))
