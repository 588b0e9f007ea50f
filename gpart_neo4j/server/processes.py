"""Processes that outlive the command that started them."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_STOP_SECONDS = 120


@dataclass(frozen=True)
class Process:
    pid: int
    created: float
    """The start time, which tells this process from a later one with the same pid."""

    @staticmethod
    def of(process: psutil.Process) -> "Process":
        return Process(process.pid, process.create_time())

    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            return self._find().status() != psutil.STATUS_ZOMBIE
        return False

    def stop(self, grace_seconds: float = _STOP_SECONDS) -> None:
        """End the process if need be, and wait until it has let go of its ports and files."""
        with suppress(psutil.NoSuchProcess):
            process = self._find()
            process.terminate()
            deadline = time.monotonic() + grace_seconds
            # Linux shows a zombie once the first thread has ended. The last one closes the files.
            while self.is_alive() or self._find().num_threads() > 1:
                if time.monotonic() > deadline:
                    process.kill()  # Safe: a server's next start replays its transaction log.
                time.sleep(0.05)

    def _find(self) -> psutil.Process:
        process = psutil.Process(self.pid)
        if abs(process.create_time() - self.created) >= 2:
            raise psutil.NoSuchProcess(self.pid)
        return process


def detached(command: Sequence[str], variables: Mapping[str, str], log: Path) -> psutil.Popen:
    """Start a process in the log's folder that ignores this one's Ctrl-C."""
    with log.open("wb") as output:
        return psutil.Popen(
            command,
            env=variables,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
