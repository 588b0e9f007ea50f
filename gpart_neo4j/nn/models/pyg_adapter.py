"""A user's own PyG model, with `forward(x, edge_index, ...)`, as a `Network`."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import Parameter
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Matrix
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch
from gpart_neo4j.nn.models.network import Network, Shape
from gpart_neo4j.nn.reproducibility import full_precision, seeded

_EDGE_ARGUMENTS = ("edge_weight", "edge_attr", "edge_type")
_PROBE_NODES = 12


class PygAdapter(Network):
    """If the model gives as many numbers as the task needs, those are the outputs."""

    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        self.shape, self.device = shape, torch.get_default_device()
        self.model = _make_model(hparams, shape).to(self.device)
        self._takes_data = _takes_data(self.model)
        self._edge_arguments = _edge_arguments(self.model, hparams.weighted)
        # This first call also gives lazy layers their sizes.
        width = self.fingerprint().shape[1]
        self.out_channels = None if width == shape.num_outputs else width

    def forward(self, batch: Batch) -> Tensor:
        data = batch.to_pyg()
        data.edge_attr = data.edge_weight[:, None]
        # A model that was written for float32 may not run under autocast.
        with torch.autocast(data.x.device.type, enabled=False):
            if self._takes_data:
                out = self.model(data)
            else:
                out = self.model(
                    data.x, data.edge_index, **{k: data[k] for k in self._edge_arguments}
                )
        if not (isinstance(out, Tensor) and out.ndim == 2 and len(out) == len(data.x)):
            found = f"the shape {[*out.shape]}" if isinstance(out, Tensor) else type(out).__name__
            raise UsageError(
                f"`network` must return one tensor with a row for each of the {len(data.x):,} "
                f"nodes, but it returned {found}."
            )
        return out

    @torch.no_grad()
    def fingerprint(self) -> Matrix:
        was_training = self.training
        with (
            seeded(0, self.device),
            full_precision(),
            _blaming_the_model("failed on a small graph"),
        ):
            out: Matrix = self.eval()(_probe(self.shape, self.device)).float().cpu().numpy()
        self.train(was_training)
        return out


def with_edge_inputs(hparams: Hyperparameters, shape: Shape, has_weights: bool) -> Hyperparameters:
    """Set `by_relation` and `weighted` by whether the user's model asks for types and weights."""
    assert hparams.factory is not None
    with seeded(0, torch.device("cpu")):
        taken = _edge_arguments(_make_model(hparams, shape), has_weights)
    return replace(
        hparams,
        by_relation="edge_type" in taken
        or "num_relations" in inspect.signature(hparams.factory).parameters,
        weighted=has_weights and not {"edge_weight", "edge_attr"}.isdisjoint(taken),
    )


def _make_model(hparams: Hyperparameters, shape: Shape) -> nn.Module:
    """Call the user's factory with the sizes that it asks for, by name or else by position."""
    factory = hparams.factory
    assert factory is not None
    sizes = {
        "in_channels": shape.in_channels,
        "out_channels": shape.num_outputs,
        "num_relations": max(1, shape.num_relations),
    }
    parameters = inspect.signature(factory).parameters
    named = {name: size for name, size in sizes.items() if name in parameters}
    # `functools.partial` shows what it has bound as a default, and a size must not override that.
    named = {k: v for k, v in named.items() if k not in getattr(factory, "keywords", ())}
    spare = [sizes[name] for name in ("in_channels", "out_channels") if name not in parameters]
    others = [name for name in _required(factory) if name not in named]
    if len(others) > len(spare):
        raise UsageError(
            f"`network` needs {others[-1]!r}, but gpart passes only in_channels, out_channels and "
            "num_relations. Bind the other arguments with a lambda or functools.partial."
        )
    with _blaming_the_model("could not make a model"):
        if any(own.kind is Parameter.VAR_POSITIONAL for own in parameters.values()) and not named:
            model = factory(*spare)
        else:
            model = factory(**named, **dict(zip(others, spare, strict=False)))
        # Training must not change, or start from, a model that the factory hands out again.
        model = copy.deepcopy(model)
    if not isinstance(model, nn.Module):
        raise UsageError(f"`network` must return a torch.nn.Module, not {type(model).__name__}.")
    for layer in model.modules():
        if getattr(layer, "cached", None) is True:
            # It would keep the first batch's edges for all the others.
            layer.cached = False  # type: ignore[assignment]
    return model


def _edge_arguments(model: nn.Module, has_weights: bool) -> list[str]:
    """Which of `edge_weight`, `edge_attr` and `edge_type` to give to the model's `forward`."""
    if _takes_data(model):
        return ["edge_weight"] * has_weights
    parameters, required = inspect.signature(model.forward).parameters, _required(model.forward)
    # PyG's ready-made models accept an `edge_weight` even if their layers do not use it.
    uses_weights = has_weights and getattr(model, "supports_edge_weight", True)
    offered = ["edge_type", *["edge_weight"] * uses_weights]
    return [n for n in _EDGE_ARGUMENTS if n in required or (n in offered and n in parameters)]


def _takes_data(model: nn.Module) -> bool:
    """Whether it is written as `forward(data)`."""
    parameters = inspect.signature(model.forward).parameters
    return len(_required(model.forward)) == 1 and "edge_index" not in parameters


def _required(function: Callable[..., Any]) -> list[str]:
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is Parameter.empty and p.kind not in variadic]


def _probe(shape: Shape, device: torch.device) -> Batch:
    """A small graph with uneven degrees, made by formulas so that it never changes."""
    nodes = np.arange(_PROBE_NODES)
    weight = np.float32(1 + (nodes[:, None] + nodes) % 3) / 2
    edges = weight * ((nodes[:, None] * nodes % 5 < 2) & (nodes[:, None] != nodes))
    relation = (nodes[:, None] + 2 * nodes) % max(1, shape.num_relations)
    by_relation = [sparse.csr_array(edges * (relation == r)) for r in range(shape.num_relations)]
    values = np.arange(_PROBE_NODES * shape.in_channels).reshape(_PROBE_NODES, -1)
    x = torch.tensor(np.sin(values**1.5), dtype=torch.float32, device=device)
    adj = GraphAdjacency(sparse.csr_array(edges), by_relation, device)
    return Batch(x, adj, slice(None), torch.tensor(nodes, device=device))


@contextmanager
def _blaming_the_model(what: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise UsageError(f"`network` {what}: {type(error).__name__}: {error}") from error
