"""Counts the operations that would make the host wait for a GPU. It runs on the CPU.

python -m benchmarks.waits [LOOP...]

The host waits when it reads a tensor, when an output's size depends on the data, and when it copies
an array to the device. Meanwhile it queues no kernels.
"""

import os
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import common, generated
from gpart_neo4j import GPart
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.nn import waiting
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.training import run_epochs
from gpart_neo4j.partitioning.gap import annealer, decoding
from gpart_neo4j.partitioning.multilevel import coarsening, jet
from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph

_KERNELS = {
    *("_local_scalar_dense", "equal", "is_nonzero", "_linalg_check_errors"),
    *("nonzero", "masked_select", "bincount", "_coalesce", "_to_sparse"),
    *("_unique2", "unique_dim", "unique_consecutive"),
}
_READS = {"tolist", "cpu"}
_COPIES = {"tensor", "as_tensor", "new_tensor"}


class Waits:
    """The waits inside one function, by the line of gpart that causes them, and its steps."""

    def __init__(self, loop, steps):
        self.sites, self.steps = Counter(), 0
        self._loop, self._steps = loop.__code__, [own.__code__ for own in steps]

    @property
    def per_step(self):
        return self.sites.total() / self.steps

    def note(self):
        frame, site = sys._getframe(), None
        while frame:
            path = Path(frame.f_code.co_filename)
            if site is None and "gpart_neo4j" in path.parts and path.name != "segments.py":
                site = f"{path.name}:{frame.f_lineno}"
            if frame.f_code is self._loop:
                self.sites[site] += 1
                return
            frame = frame.f_back

    @contextmanager
    def counting(self):
        def step(*_):
            self.steps += 1

        monitor, tool = sys.monitoring, sys.monitoring.PROFILER_ID
        monitor.use_tool_id(tool, "waits")
        monitor.register_callback(tool, monitor.events.PY_START, step)
        for code in self._steps:
            monitor.set_local_events(tool, code, monitor.events.PY_START)
        try:
            with _Kernels(self.note), _Transfers(self.note):
                yield self
        finally:
            for code in self._steps:
                monitor.set_local_events(tool, code, 0)
            monitor.free_tool_id(tool)


class _Kernels(TorchDispatchMode):
    def __init__(self, note):
        super().__init__()
        self._note = note

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        is_masked = name in ("index", "index_put", "index_put_") and any(
            own is not None and own.dtype == torch.bool for own in args[1]
        )
        is_unsized = name == "repeat_interleave" and kwargs.get("output_size") is None
        if name in _KERNELS or is_masked or is_unsized:
            self._note()
        return func(*args, **kwargs)


class _Transfers(TorchFunctionMode):
    def __init__(self, note):
        super().__init__()
        self._note = note

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if (
            name in _READS
            or (
                name in _COPIES
                and isinstance(kwargs.get("device"), torch.device)
                and not torch.is_tensor(args[0])
            )
            or (
                name == "to"
                and "device" in str([*args[1:], *kwargs])
                and not kwargs.get("non_blocking")
            )
            or (name == "__getitem__" and isinstance(args[1], np.ndarray | list))
        ):
            self._note()
        return func(*args, **kwargs)


def _classify(**keys):
    given = {"target_property": "category", "feature_properties": ["features"], "epochs": 2}
    return lambda gp: gp.classify(**given | keys, device="cpu")


def _partition(**keys):
    return lambda gp: gp.partition(**{"parts": 4} | keys, device="cpu")


def _links(gp):
    gp.predict_links(quality="fast", feature_properties=[], top_k=1, time_limit=2, device="cpu")


def _reusable_gap(gp):
    gp.train_gap(parts=4, epochs=1, model_name="waits", replace_model=True, device="cpu")


_TRAINING = run_epochs, [torch.Tensor.backward]
_JET = jet.jet, [PartitionedGraph.cut]
LOOPS = {
    "training on rows": (*_TRAINING, _classify(method="graph-inception")),
    "training on the whole graph": (*_TRAINING, _classify(method="sage")),
    "training on parts": (*_TRAINING, _classify(method="cluster-gcn", parts=8)),
    "training gat": (*_TRAINING, _classify(method="gat")),
    "training rgcn": (*_TRAINING, _classify(method="rgcn")),
    "label propagation": (
        LabelPropagation._diffuse,
        [GraphAdjacency.sum],
        _classify(quality="fast"),
    ),
    "training for links": (*_TRAINING, _links),
    "training GAP": (*_TRAINING, _partition(method="gap", epochs=4)),
    "training GAP on samples": (*_TRAINING, _partition(method="gap", epochs=2, batch_size=100)),
    "GAP's annealer": (annealer._anneal_level, [GraphAdjacency.sum], _reusable_gap),
    "GAP's decoding": (decoding.decode, [decoding._choose_parts], _reusable_gap),
    "coarsening": (
        coarsening._cluster,
        [coarsening._LabelPropagation.propagate],
        _partition(method="multilevel", quality="best"),
    ),
    "refinement, few parts": (*_JET, _partition(method="multilevel")),
    "refinement, many parts": (*_JET, _partition(method="multilevel", parts=100)),
}
"""For each: the function that loops, those that are called once in each step, and a run."""


def as_on_a_gpu():
    """Makes the CPU do the masked and padded work of a GPU."""
    return mock.patch.object(waiting, "is_queued", return_value=True)


def graph(folder, nodes=2_500):
    return GPart.from_files(generated.folder(folder, nodes, 3 * nodes, width=8, classes=4))


def count(name, gp):
    loop, steps, run = LOOPS[name]
    with as_on_a_gpu(), Waits(loop, steps).counting() as waits:
        run(gp)
    return waits


def main():
    rows = []
    with TemporaryDirectory() as folder:
        os.environ["GPART_HOME"] = folder
        gp = graph(Path(folder, "graph"))
        for name in sys.argv[1:] or LOOPS:
            waits = count(name, gp)
            sites = ", ".join(f"{site} ({number})" for site, number in waits.sites.most_common())
            rows.append(
                {"loop": name, "steps": waits.steps, "waits each": waits.per_step, "where": sites}
            )
    common.print_table(rows)


if __name__ == "__main__":
    main()
