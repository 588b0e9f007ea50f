"""Running under torchrun, which starts the same command once for each rank."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime import progress

_SHARED_OUT = ("classify", "predict")


@contextmanager
def team_for(operation: str) -> Iterator[Communicator]:
    """Only the first rank shows progress."""
    if "LOCAL_RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield SINGLE_PROCESS
        return
    if operation not in _SHARED_OUT:
        raise UsageError(f"only {' and '.join(_SHARED_OUT)} can run as several ranks.")
    from gpart_neo4j.distributed import process_group

    with (
        process_group.joined() as comm,
        progress.reporting_to(progress.silent) if comm.rank else nullcontext(),
    ):
        yield comm
