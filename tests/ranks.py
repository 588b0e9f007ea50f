"""Running code on several ranks: as threads, which is quick, or as processes under torchrun."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from queue import SimpleQueue
from threading import Lock
from traceback import walk_stack

import numpy as np
import torch

from gpart_neo4j import GPartError
from gpart_neo4j.distributed import codec
from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.operations.core.context import Context


class PeerStoppedError(GPartError):
    """Another rank has failed, or has returned without joining a collective."""


class ThreadCommunicator(Communicator):
    """A rank as a thread. Messages go through the codec, as they do between processes.

    Threads share torch's generator. So only one rank runs at a time, and it puts its own state
    back whenever it resumes. Nothing waits on a clock, so busy cores change no outcome.
    """

    def __init__(self, rank, queues, turn):
        self.rank, self.size = rank, len(queues)
        self._outboxes, self._inboxes = queues[rank], [row[rank] for row in queues]
        self._turn, self._rng_state = turn, torch.get_rng_state()

    def run(self, work):
        self._resume()
        try:
            return work(self)
        finally:
            for outbox in self._outboxes:
                outbox.put(None)
            self._turn.release()

    def all_to_all(self, outgoing):
        # Ranks that first read such a property at different points would wait for ever.
        callers = {frame.f_code for frame, _ in walk_stack(None)}
        assert cached_property.__get__.__code__ not in callers, "a cached property is collective"
        for outbox, value in zip(self._outboxes, outgoing, strict=True):
            outbox.put(codec.encode(value))
        with self._paused():
            return [*map(self._receive, self._inboxes)]

    def exchange_rows(self, rows, sent, received):
        arrived = self.all_to_all([piece.numpy() for piece in rows.split(sent)])
        assert [*map(len, arrived)] == received
        return torch.from_numpy(np.concatenate(arrived))

    def data_parallel(self, network):
        for value in network.state_dict().values():
            value.copy_(torch.from_numpy(self.broadcast(value.numpy)))
        for weight in network.parameters():
            weight.register_hook(lambda grad: torch.as_tensor(self.sum(grad.numpy()) / self.size))
        return network

    @staticmethod
    def _receive(inbox):
        if (message := inbox.get()) is None:
            inbox.put(None)
            raise PeerStoppedError("another rank has stopped.")
        return codec.decode(message)

    @contextmanager
    def _paused(self):
        self._rng_state = torch.get_rng_state()
        self._turn.release()
        try:
            yield
        finally:
            self._resume()

    def _resume(self):
        self._turn.acquire()
        torch.set_rng_state(self._rng_state)


def on_threads(work, ranks=2):
    """What `work(comm)` returns on each rank. If one fails, its own error is raised."""
    queues, turn = [[SimpleQueue() for _ in range(ranks)] for _ in range(ranks)], Lock()
    comms = [ThreadCommunicator(rank, queues, turn) for rank in range(ranks)]
    with torch.random.fork_rng(devices=[]), ThreadPoolExecutor(ranks) as pool:
        futures = [pool.submit(comm.run, work) for comm in comms]
    errors = [error for future in futures if (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, PeerStoppedError))
    return [future.result() for future in futures]


def run_on_threads(operation, gp, ranks=2, **keys):
    """The first rank's result of an operation on `gp`'s graph."""
    keys |= {"device": "cpu", "concurrency": 1}
    return on_threads(lambda comm: operation(Context(gp._store, comm=comm), keys), ranks)[0]


def piece_of(whole, owner, comm):
    """A rank's piece of a graph in memory, as a store would read it."""
    keys = np.arange(whole.num_nodes) if whole.key_digest is None else whole.key_digest
    own = replace(whole, key_digest=keys).subgraph(owner == comm.rank)
    fields = ("properties", "labels", "key_digest", "targets", "target_labels")
    share = replace(whole, **whole.relationships(owner[whole.source] == comm.rank))
    structure = LocalGraph.of(share, NodeOwnership(comm, owner.astype(np.int32)))
    return replace(structure, **{name: getattr(own, name) for name in fields})


def torchrun(*words, ranks=2, program=("-m", "gpart_neo4j")):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    line = [*launcher, *rendezvous, "--local-addr", "127.0.0.1", *program, *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True, check=False, timeout=400)


def result_of(*words, **options):
    done = torchrun(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
