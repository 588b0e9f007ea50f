"""Running under torchrun, which starts the same command once for each rank."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from gpart_neo4j import operations
from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.runtime import progress


@contextmanager
def communicator_for(operation: Operation[..., Any]) -> Iterator[Communicator]:
    """Join the other ranks, if torchrun has started any. Only the first rank shows progress."""
    if "LOCAL_RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield SINGLE_PROCESS
        return
    if not operation.runs_on_ranks:
        *others, last = [each.name for each in operations.OPERATIONS if each.runs_on_ranks]
        raise UsageError(f"only {', '.join(others)} and {last} can run as several ranks.")
    from gpart_neo4j.distributed import process_group

    with (
        process_group.joined() as comm,
        progress.reporting_to(progress.silent) if comm.rank else nullcontext(),
    ):
        yield comm
