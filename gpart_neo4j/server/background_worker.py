"""The worker process that `gpart server start` runs beside the embedded server."""

import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from gpart_neo4j.server.processes import Process, detached


class BackgroundWorker:
    def __init__(self, server_folder: Path) -> None:
        self._home = server_folder.parent
        self._state_file = server_folder / "worker.json"
        self.log = server_folder / "worker.log"

    def status(self) -> Process | None:
        if not self._state_file.is_file():
            return None
        process = Process(**json.loads(self._state_file.read_text(encoding="utf-8")))
        return process if process.is_alive() else None

    def start(self, options: Sequence[str]) -> None:
        """Start the worker without the `NEO4J_` variables, so that it uses the embedded server."""
        variables = {k: v for k, v in os.environ.items() if not k.startswith("NEO4J_")}
        command = [sys.executable, "-m", "gpart_neo4j", "worker", *options]
        started = detached(command, variables | {"GPART_HOME": str(self._home)}, self.log)
        self._state_file.write_text(json.dumps(asdict(Process.of(started))), encoding="utf-8")
        # The worker logs its first line once it has registered in the database.
        while not self.log.stat().st_size and started.poll() is None:
            time.sleep(0.05)

    def stop(self) -> None:
        if process := self.status():
            process.stop()
