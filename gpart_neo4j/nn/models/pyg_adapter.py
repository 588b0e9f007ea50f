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

_PROBE_NODES, _PROBE_CORE = 48, 12


class PygAdapter(Network):
    """If the model gives as many numbers as the task needs, those are the outputs."""

    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        self.shape, self.device = shape, torch.get_default_device()
        self.model = _make_model(hparams, shape).to(self.device)
        self._edge_arguments = _edge_arguments(self.model, hparams.weighted)
        # This first call also gives lazy layers their sizes.
        width = self.fingerprint().shape[1]
        self.out_channels = None if width == shape.num_outputs else width

    def forward(self, batch: Batch) -> Tensor:
        data = batch.to_pyg()
        data.edge_attr = data.edge_weight[:, None]
        # A model that was written for float32 may not run under autocast.
        with torch.autocast(data.x.device.type, enabled=False):
            if self._edge_arguments is None:
                out = self.model(data)
            else:
                more = {name: data[name] for name in self._edge_arguments}
                out = self.model(data.x, data.edge_index, **more)
        if not (isinstance(out, Tensor) and out.ndim == 2 and len(out) == len(data.x)):
            found = f"the shape {[*out.shape]}" if isinstance(out, Tensor) else type(out).__name__
            raise UsageError(
                f"`network` must return one tensor with a row for each of the {len(data.x):,} "
                f"nodes, but it returned {found}."
            )
        return out

    def fingerprint(self) -> Matrix:
        return self.probe()

    @torch.no_grad()
    def probe(self, seed: int = 0, weight_power: float = 1, first_type: int = 0) -> Matrix:
        """The output on a small fixed graph, whose weights and types the arguments vary."""
        was_training, batch = (
            self.training,
            _probe(self.shape, weight_power, first_type, self.device),
        )
        with seeded(seed, self.device), full_precision(), _blaming("failed on a small graph"):
            out: Matrix = self.eval()(batch).float().cpu().numpy()
        self.train(was_training)
        return out


def with_edge_inputs(hparams: Hyperparameters, shape: Shape, has_weights: bool) -> Hyperparameters:
    """Set `by_relation` and `weighted` by whether the model's output depends on types and weights.

    Refuses a model that would give other answers each time, or ignore some relationships.
    """
    with seeded(0, torch.device("cpu")), torch.device("cpu"), torch.no_grad():
        # With one relation, its number could make no difference.
        typed = replace(shape, num_relations=max(2, shape.num_relations))
        trial = PygAdapter(typed, replace(hparams, weighted=has_weights))
        for weights in trial.parameters():  # A gate that starts at zero would hide what it reads.
            weights.add_(0.1 * torch.randn_like(weights))
    usual = trial.probe()

    def depends_on(**change: Any) -> bool:
        slack = 1e-5 * np.abs(usual).max()
        return not np.allclose(trial.probe(**change), usual, 0, slack, equal_nan=True)

    if depends_on(seed=1):
        raise UsageError(
            "`network` is random even in eval mode, so its answers would change each time. "
            "Pass training=self.training to each call of dropout."
        )
    sizes = [getattr(layer, "num_relations", None) for layer in trial.model.modules()]
    if too_few := [n for n in sizes if isinstance(n, int) and n < shape.num_relations]:
        raise UsageError(
            f"`network` has a layer for {too_few[0]} relations, but with both directions there are "
            f"{shape.num_relations}. Give the function an argument num_relations, and use that."
        )
    weighted = has_weights and depends_on(weight_power=3)
    return replace(hparams, by_relation=depends_on(first_type=1), weighted=weighted)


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
    with _blaming("could not make a model"):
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


def _edge_arguments(model: nn.Module, has_weights: bool) -> list[str] | None:
    """What `forward` gets after `x` and `edge_index`. `None` if it is `forward(data)`."""
    names, required = [*inspect.signature(model.forward).parameters], _required(model.forward)
    if declared := getattr(getattr(model, "signature", None), "param_dict", None):
        names = required = [*declared]  # PyG's `Sequential`
    if len(required) == 1 and "edge_index" not in names:
        if required == ["x"]:
            raise UsageError("`network` must use the graph: its forward takes x but no edge_index.")
        return None
    # An optional `edge_attr` of any other width would be refused.
    takes_one_column = any(getattr(layer, "edge_dim", None) == 1 for layer in model.modules())
    is_offered = {
        "edge_type": True,
        "edge_weight": has_weights,
        "edge_attr": has_weights and takes_one_column,
    }
    return [n for n, offered in is_offered.items() if n in required or (offered and n in names)]


def _required(function: Callable[..., Any]) -> list[str]:
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is Parameter.empty and p.kind not in variadic]


def _probe(shape: Shape, weight_power: float, first_type: int, device: torch.device) -> Batch:
    """A small graph, made by formulas so that it never changes. Saved fingerprints rest on it.

    It has a dense core and a long path, along which every further hop makes a difference.
    """
    nodes, relations = np.arange(_PROBE_NODES), max(1, shape.num_relations)
    row = nodes[:, None]
    in_core = (np.maximum(row, nodes) < _PROBE_CORE) & (row * nodes % 5 < 2) & (row != nodes)
    weight = ((1 + (row + nodes) % 3) / 2) ** weight_power
    edges = np.asarray(weight * (in_core | (abs(row - nodes) == 1)), np.float32)
    relation = (first_type + row + 2 * nodes) % relations
    by_relation = [sparse.csr_array(edges * (relation == r)) for r in range(shape.num_relations)]
    values = np.arange(_PROBE_NODES * shape.in_channels).reshape(_PROBE_NODES, -1)
    x = torch.tensor(np.sin(values**1.5), dtype=torch.float32, device=device)
    return Batch.whole(x, GraphAdjacency(sparse.csr_array(edges), by_relation, device))


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise UsageError(f"`network` {what}: {type(error).__name__}: {error}") from error
