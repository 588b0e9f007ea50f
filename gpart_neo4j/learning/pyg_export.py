"""A graph as PyTorch Geometric's `Data` or `HeteroData`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features import numeric
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking
from gpart_neo4j.features.type_detection import encoders_for
from gpart_neo4j.graph import Column, Mask, columns
from gpart_neo4j.learning.screening.screen import fit_encoding, screen
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import labelled
from gpart_neo4j.learning.tasks.classification.classes import Classes


def to_data(
    graph: LocalGraph, task: TaskSpec, identifiers: Mapping[str, Column], undirected: bool
) -> Data:
    """`graph` and `task` are as `screened` gives them."""
    everyone = np.ones(graph.num_nodes, np.bool_)
    data = Data(**_nodes(graph, task, identifiers, everyone), **_edges(graph))
    if undirected:
        return ToUndirected(reduce="max")(data)
    if graph.type_code is not None:
        data.edge_type = torch.from_numpy(graph.type_code.astype(np.int64))
        data.edge_type_names = list(graph.type_names)
    return data


def to_hetero_data(
    graph: LocalGraph, task: TaskSpec, identifiers: Mapping[str, Column], undirected: bool
) -> HeteroData:
    """A node's type is its labels joined by underscores. Each type has its own feature columns."""
    has = np.array([*graph.labels.values()], np.bool_).reshape(-1, graph.num_nodes).T
    kinds, kind = np.unique(has, axis=0, return_inverse=True)
    names = ["_".join(np.array([*graph.labels], str)[row]) or "Node" for row in kinds]
    data, position = HeteroData(), np.empty(graph.num_nodes, np.int64)
    for number, name in enumerate(names):
        members = kind == number
        position[members] = np.arange(np.count_nonzero(members))
        data[name].update(_nodes(graph, task, identifiers, members))

    codes = np.zeros_like(graph.source) if graph.type_code is None else graph.type_code
    triples = np.column_stack([kind[graph.source], codes, kind[graph.target]])
    triples, triple = np.unique(triples, axis=0, return_inverse=True)
    for number, (source, code, target) in enumerate(triples):
        edges = {k: v[..., triple == number] for k, v in _edges(graph).items()}
        edges["edge_index"] = torch.from_numpy(position[edges["edge_index"].numpy()])
        data[names[source], (*graph.type_names, "to")[code], names[target]].update(edges)
    return ToUndirected(reduce="max")(data) if undirected else data


def screened(graph: LocalGraph, task: TaskSpec) -> tuple[LocalGraph, TaskSpec]:
    """The properties that classify would learn from whole. Every selected relationship stays."""
    sets = task.split(graph)
    task.require_one_target(graph, sets)
    passed = screen(graph, task, sets)
    graph, names = Masking(passed.masking.properties)(graph), passed.properties
    if passed.token_tests:
        words = [name for name in names if not numeric.is_matrix(graph.properties[name])]
        _, left_out = fit_encoding(
            graph, replace(passed, properties=words, left_out=[]), sets, None
        )
        names = [name for name in names if name not in dict(left_out)]
    return graph, replace(task, feature_properties=names)


def dense_values(graph: LocalGraph, task: TaskSpec, by_type: bool) -> int:
    """The values in `x` for words and categories, each of which becomes a dense column."""
    total = 0
    for name in task.feature_properties or ():
        column = graph.properties[name]
        if not numeric.is_matrix(column):
            # A node type has no columns for a property that it lacks.
            rows = int(columns.present(column).sum()) if by_type else graph.num_nodes
            encoders = encoders_for(column, task.text_model)
            total += rows * sum(len(getattr(encoder, "vocabulary", ())) for encoder in encoders)
    return total


def _edges(graph: LocalGraph) -> dict[str, torch.Tensor]:
    edges = {"edge_index": np.stack([graph.source, graph.target]).astype(np.int64)}
    if graph.weight is not None:
        edges["edge_weight"] = graph.weight.astype(np.float32)
    return {name: torch.from_numpy(values) for name, values in edges.items()}


def _nodes(
    graph: LocalGraph, task: TaskSpec, keys: Mapping[str, Column], members: Mask
) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    fields: dict[str, Any] = {"num_nodes": int(members.sum())}
    target = task.target(graph)
    known = labelled(target) & graph.target_mask
    if (known & members).any():
        classes = Classes.of(target[known], task.target_property)
        fields["classes"] = list(classes.values)
        arrays["y"] = classes.encode(np.where(known, target, np.array(None)))[members]
        for name, nodes in zip(("train", "val", "test"), task.split(graph), strict=True):
            arrays[f"{name}_mask"] = np.isin(np.flatnonzero(members), nodes)
    names = list(task.feature_properties or ())
    if (x := _features(graph.subgraph(members), names, task.text_model)).shape[1]:
        arrays["x"] = x
    for name, column in keys.items():
        # The key keeps its name, unless PyG has a use for that.
        free = f"{name}_key" if name in ("x", "y", "pos", "time") or hasattr(Data, name) else name
        if column.dtype == object:
            fields[free] = column[members].tolist()
        else:
            arrays[free] = column[members]
    return fields | {name: torch.from_numpy(values) for name, values in arrays.items()}


def _features(graph: LocalGraph, names: list[str], text_model: str | None) -> Any:
    """Numbers stay as they are stored. Other values are encoded."""
    blocks = [np.empty((graph.num_nodes, 0), np.float32)]
    for name in names:
        if not labelled(graph.properties[name]).any():
            continue
        if numeric.is_matrix(graph.properties[name]):
            blocks.append(numeric.numeric(graph, [name]))
        else:
            everyone = np.ones(graph.num_nodes, np.bool_)
            block = FeatureEncoding.fit(graph, [name], [], everyone, text_model)(graph)
            blocks.append(block.toarray() if isinstance(block, sparse.csr_array) else block)
    return np.hstack(blocks)
