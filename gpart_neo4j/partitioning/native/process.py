"""Running a library in a child process, which is kept for the next call."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from gpart_neo4j.errors import GPartError
from gpart_neo4j.partitioning.native.interpreters import python_for
from gpart_neo4j.runtime import progress

_SCRIPT = Path(__file__).with_name("child.py")


class LibraryProcess:
    """One library's process. Use `borrow` and `release`, so that an idle one is used again."""

    def __init__(self, library: str, threads: int) -> None:
        self._key = (os.getpid(), library, threads)
        self._library = library
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self._process = subprocess.Popen(
            [python_for(library) or sys.executable, "-P", str(_SCRIPT), library, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
        )

    @classmethod
    def borrow(cls, library: str, threads: int) -> "LibraryProcess":
        with _lock:
            idle = _idle[os.getpid(), library, threads]
            while idle:
                child = idle.pop()
                if child._process.poll() is None:
                    return child
                child.close()
        return cls(library, threads)

    def release(self) -> None:
        with _lock:
            _idle[self._key].append(self)

    def call(self, seconds: float, **arguments: Any) -> None:
        """Wait for one call to end. Whatever interrupts the wait also ends the process."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        deadline, reply = time.monotonic() + seconds, []
        reader = threading.Thread(target=lambda: reply.append(replies.readline()))
        try:
            requests.write(json.dumps(arguments | {"seconds": seconds}).encode() + b"\n")
            reader.start()
            while not reply:
                progress.pulse()
                if time.monotonic() > deadline:
                    raise self._failure(f"gave no answer in {seconds:,.0f} s")
                reader.join(0.1)
            if not reply[0]:
                raise self._failure("crashed")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _failure(self, what: str) -> GPartError:
        self._process.kill()
        status = self._process.wait()
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        detail = ": ".join([f"exit status {status}", *last_line])
        return GPartError(f"{self._library} {what} ({detail}). Try another `method` or `quality`.")


# Keyed by pid too, because a forked process must not talk to its parent's children.
_idle: defaultdict[tuple[int, str, int], list[LibraryProcess]] = defaultdict(list)
_lock = threading.Lock()


def start_library(quality: str, threads: int) -> None:
    """Start the library that most graphs get, so that it loads while the graph is being read."""
    if quality != "fast" or threads > 1:
        LibraryProcess.borrow("mtkahypar", threads).release()


@atexit.register
def close_idle(only: str | None = None) -> None:
    with _lock:
        for (pid, library, _), children in _idle.items():
            while children and pid == os.getpid() and only in (None, library):
                children.pop().close()
