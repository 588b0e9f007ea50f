"""A graph as PyTorch Geometric's `Data` or `HeteroData`."""

from collections import UserList, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np
import torch
from scipy.stats import ortho_group
from sklearn.decomposition import TruncatedSVD
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features import numeric
from gpart_neo4j.features.blocks import Features, dense
from gpart_neo4j.features.encoders.words import Tags, Text
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking
from gpart_neo4j.features.type_detection import encoders_for
from gpart_neo4j.graph import Column, Mask, Matrix, columns
from gpart_neo4j.learning.pyg_export.names import node_type_names, relation_names
from gpart_neo4j.learning.screening.reasons import Reasons, is_leak, no_encoder
from gpart_neo4j.learning.screening.screen import fit_encoding, screen
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import labelled
from gpart_neo4j.learning.tasks.classification.classes import Classes
from gpart_neo4j.learning.tasks.classification.target_checks import settled

_EMPTY_EDGE_TYPE = "empty"
_SAMPLE_PER_DIMENSION = 20
_TAKEN_NAMES = ("x", "y", "pos", "time", "classes", "left_out")
_TOKEN_LEAK = "it is a leak: labelled target nodes have tags or words in it that the others lack"


class _KeyArray(np.ndarray):
    """Keys that no tensor can hold. A plain array takes a tensor of one index for a scalar."""

    def __getitem__(self, rows: Any) -> Any:
        return super().__getitem__(rows.cpu().numpy() if torch.is_tensor(rows) else rows)

    def __reduce__(self) -> Any:
        """Save a plain array, so that the export loads where gpart is not installed."""
        return np.asarray(self).__reduce__()


def to_data(
    graph: LocalGraph,
    task: TaskSpec,
    identifiers: Mapping[str, Column],
    undirected: bool,
    text_dimensions: int | None = None,
) -> Data:
    """All nodes as one type. `graph` and `task` are as `screened` returns them."""
    everyone = np.ones(graph.num_nodes, np.bool_)
    blocks = _features(graph, task, text_dimensions)
    nodes = _nodes(graph, task, identifiers, everyone, blocks)
    # `Data.subgraph` takes text in lists only, and `HeteroData.subgraph` in arrays only.
    nodes = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in nodes.items()}
    data = Data(**nodes, **_edges(graph), left_out=_unused(graph, task, blocks))
    if undirected:
        return ToUndirected(reduce="max")(data)
    if graph.type_code is not None:
        data.edge_type = torch.from_numpy(graph.type_code.astype(np.int64))
        data.edge_type_names = list(graph.type_names)
    return data


def to_hetero_data(
    graph: LocalGraph,
    task: TaskSpec,
    identifiers: Mapping[str, Column],
    undirected: bool,
    text_dimensions: int | None = None,
) -> HeteroData:
    """A node type for each set of labels, with its own feature columns, ready for `to_hetero`."""
    has = np.array([*graph.labels.values()], np.bool_).reshape(-1, graph.num_nodes).T
    rows, node_type = np.unique(has, axis=0, return_inverse=True)
    label_sets = [[*compress(graph.labels, row)] for row in rows]
    codes = np.full_like(graph.source, -1) if graph.type_code is None else graph.type_code
    triples = np.column_stack([node_type[graph.source], codes, node_type[graph.target]])
    triples, edge_type = np.unique(triples, axis=0, return_inverse=True)

    sources, targets = triples[:, 0], triples[:, 2]
    reversed_too = undirected & (sources != targets)
    in_degrees = np.bincount(np.r_[targets, sources[reversed_too]], minlength=len(rows))
    # `data[name]` looks among attributes and relations before node types, so no two may be alike.
    reserved = ["node_labels", "relationship_types", "left_out", _EMPTY_EDGE_TYPE]
    names = node_type_names(label_sets, in_degrees.tolist(), reserved)
    types = [*graph.type_names, "to"]
    reverses = [f"rev_{name}" for name in types if undirected]
    relations = relation_names(types, [*reserved, *names, *reverses])

    data, position = HeteroData(), np.empty(graph.num_nodes, np.int64)
    used: set[str] = set()
    for number, name in enumerate(names):
        members = node_type == number
        size = int(members.sum())
        position[members] = np.arange(size)
        # Layers need an input for every type. With a constant one, they learn from structure.
        data[name].x = torch.ones(size, 1)
        blocks = _features(graph.subgraph(members), task, text_dimensions)
        data[name].update(_nodes(graph, task, identifiers, members, blocks))
        used.update(blocks)
    data.left_out = _unused(graph, task, used)
    edges = _edges(graph)
    edges["edge_index"] = torch.from_numpy(position)[edges["edge_index"]]
    for number, (source, code, target) in enumerate(triples):
        is_own = torch.as_tensor(edge_type == number)
        own = {key: values[..., is_own] for key, values in edges.items()}
        data[names[source], relations[code], names[target]].update(own)
    # `to_hetero` computes nothing for a type at which no edge type ends, and fails a layer later.
    for name in compress(names, in_degrees == 0):
        data[name, _EMPTY_EDGE_TYPE, name].update({k: v[..., :0] for k, v in edges.items()})
    data.node_labels = dict(zip(names, label_sets, strict=True))
    data.relationship_types = dict(zip(relations, graph.type_names, strict=False))
    return ToUndirected(reduce="max")(data) if undirected else data


def screened(graph: LocalGraph, task: TaskSpec) -> tuple[LocalGraph, TaskSpec, Reasons]:
    """The graph and task without the properties in which `classify` finds any leak, and why.

    Every selected relationship stays.
    """
    task = settled(task, graph)
    sets = task.split(graph)
    task.require_one_target(graph, sets)
    passed = screen(graph, task, sets)
    graph, names = Masking(passed.masking.properties)(graph), passed.properties
    staying = {*graph.labels, *graph.type_names} - {*graph.properties, *graph.bookkeeping}
    reasons = [(name, reason) for name, reason in passed.left_out if name not in staying]
    if passed.token_tests:
        words = [name for name in names if not numeric.is_matrix(graph.properties[name])]
        _, left_out = fit_encoding(
            graph, replace(passed, properties=words, left_out=[]), sets, None
        )
        names = [name for name in names if name not in dict(left_out)]
        # `classify` would use the rest of such a property, and its reason says so.
        reasons += [(n, _TOKEN_LEAK if is_leak(why) else why) for n, why in left_out]
    return graph, replace(task, feature_properties=names), reasons


def dense_values(
    graph: LocalGraph, task: TaskSpec, by_type: bool, text_dimensions: int | None
) -> int:
    """An estimate of how many values of `x` will come from words and categories."""
    total = 0
    for name in task.feature_properties or ():
        column = graph.properties[name]
        if not numeric.is_matrix(column):
            values = column[columns.present(column)]
            # A node type has no columns for a property that it lacks.
            rows = len(values) if by_type else graph.num_nodes
            if text_dimensions:  # A sample shows whether the vocabulary reaches that limit.
                values = values[:: len(values) // (_SAMPLE_PER_DIMENSION * text_dimensions) + 1]
            encoders = encoders_for(values, task.text_model)
            widths = [len(e.vocabulary) for e in encoders if isinstance(e, Tags | Text)]
            total += rows * sum(min(width, text_dimensions or width) for width in widths)
    return total


def _unused(graph: LocalGraph, task: TaskSpec, used: Collection[str]) -> UserList[dict[str, str]]:
    """The features that gave no column. PyG would slice a plain list as long as the nodes."""
    names = [name for name in task.feature_properties or () if name not in used]
    return UserList({"name": name, "reason": no_encoder(graph.properties[name])} for name in names)


def _edges(graph: LocalGraph) -> dict[str, torch.Tensor]:
    edges = {"edge_index": np.stack([graph.source, graph.target]).astype(np.int64)}
    if graph.weight is not None:
        edges["edge_weight"] = graph.weight.astype(np.float32)
    return {name: torch.from_numpy(values) for name, values in edges.items()}


def _nodes(
    graph: LocalGraph,
    task: TaskSpec,
    keys: Mapping[str, Column],
    members: Mask,
    blocks: Mapping[str, list[Matrix]],
) -> dict[str, Any]:
    """PyG's attributes for the nodes in `members`: features, classes, masks and keys."""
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
    if blocks:
        arrays["x"] = np.hstack([*chain(*blocks.values())])
    for name, column in keys.items():
        # The key keeps its name, unless PyG has a use for that.
        free = f"{name}_key" if name in _TAKEN_NAMES or hasattr(Data, name) else name
        own = column[members]
        if own.dtype == object and all(type(value) is int for value in own):
            own = own.astype(np.int64)  # Only nodes of other types lack this key.
        if own.dtype != object:
            arrays[free] = own
        elif columns.present(own).any():
            fields[free] = own.view(_KeyArray)
    return fields | {name: torch.from_numpy(values) for name, values in arrays.items()}


def _features(
    graph: LocalGraph, task: TaskSpec, text_dimensions: int | None
) -> dict[str, list[Matrix]]:
    """By property, its (nodes, columns) blocks. Numbers stay as stored, and the rest is encoded."""
    blocks: dict[str, list[Matrix]] = defaultdict(list)
    for name in task.feature_properties or ():
        column = graph.properties[name]
        if not labelled(column).any():
            continue
        if numeric.is_matrix(column):
            blocks[name].append(numeric.numeric(graph, [name]))
            continue
        for encoder in encoders_for(column, task.text_model):
            block = FeatureEncoding({name: [encoder]}, [])(graph)
            if isinstance(encoder, Tags | Text) and text_dimensions:
                block = _reduced(block, text_dimensions)
            blocks[name].append(dense(block))
    return {name: own for name, own in blocks.items() if any(b.shape[1] for b in own)}


def _reduced(x: Features, width: int) -> Features:
    """At most `width` columns, whose rows have about the same inner products as those of `x`."""
    if x.shape[1] <= width:
        return x
    components = TruncatedSVD(width, random_state=0).fit_transform(x)
    # Adam takes equal steps in all columns, so it would fit the many weak components before the
    # few strong ones. A rotation spreads each over all columns.
    rotation = ortho_group.rvs(components.shape[1], random_state=0)
    return np.asarray(components @ rotation, np.float32)
