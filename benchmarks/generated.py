"""Graphs of any size, on which no setting was chosen."""

import numpy as np
import pyarrow.parquet as pq
import torch

from gpart_neo4j.datasets.public import graph_tables


def mesh(edges):
    """A cube of nodes, each joined to the six around it."""
    side = round((edges / 3) ** (1 / 3) + 1)
    cube = torch.arange(side**3).view(side, side, side)
    ends = [[cube.narrow(axis, start, side - 1).flatten() for axis in range(3)] for start in (0, 1)]
    return side**3, torch.cat(ends[0]), torch.cat(ends[1])


def spatial(edges):
    """Points on a plane, mostly linked to near ones, with a tail of longer links."""
    side = round((edges / 8) ** 0.5)
    source = torch.randint(side**2, (edges,))
    reach = 2 * torch.rand(edges, 1).clamp(min=1e-4) ** -0.4
    step = (torch.randn(edges, 2) * reach).round().long()
    row, column = (source // side + step[:, 0]) % side, (source + step[:, 1]) % side
    return side**2, source, row * side + column


def social(edges, nodes=None):
    """Power-law degrees, and nested communities that hold most of the links."""
    nodes = nodes or edges // 20
    activity = (torch.rand(nodes, dtype=torch.float64).clamp(min=1e-7) ** -0.6).cumsum(0)
    at = torch.rand(edges, dtype=torch.float64)
    width = 200 / nodes * 8.0 ** torch.empty(edges).geometric_(0.5).sub(1).clamp(max=8).double()
    width = width.clamp(max=1)
    other = ((at / width).floor() + torch.rand_like(at)) * width % 1
    source, target = (torch.searchsorted(activity, end * activity[-1]) for end in (at, other))
    return nodes, source, target


def web(edges):
    """R-MAT, with the Graph500 parameters: huge hubs, and no good cut."""
    scale = (edges // 16).bit_length()
    source, target = torch.zeros(2, edges, dtype=torch.int64)
    for _ in range(scale):
        draw = torch.rand(edges)
        source = 2 * source + (draw > 0.76)
        target = 2 * target + (((draw > 0.57) & (draw <= 0.76)) | (draw > 0.95))
    used, ends = torch.stack([source, target]).unique(return_inverse=True)
    return len(used), *ends


KINDS = {"mesh": mesh, "spatial": spatial, "social": social, "r-mat": web}


def distinct_edges(kind, edges, device="cpu"):
    """The count of nodes, which are in random order, and the two ends of each edge."""
    torch.manual_seed(1)
    with torch.device(device):
        nodes, source, target = KINDS[kind](edges)
        order = torch.randperm(nodes)
        source, target = order[source], order[target]
        pairs = (source.minimum(target) * nodes + source.maximum(target)).unique()
    return nodes, *(end.int().cpu().numpy() for end in (pairs // nodes, pairs % nodes))


def social_edges(nodes, edges):
    """Exactly so many, some of them parallel, on nodes in random order. Also each node's place."""
    torch.manual_seed(1)
    order = torch.randperm(nodes).int()
    ends = torch.stack([order[end] for end in social(edges, nodes)[1:]])
    return ends.numpy(), order.argsort().numpy()


def labelled(place, width, classes):
    """A class for each stretch of the communities, and features that only hint at it."""
    rng = np.random.default_rng(1)
    category = place * classes // len(place)
    category = np.where(rng.random(len(place)) < 0.05, rng.permutation(category), category)
    features = rng.standard_normal((len(place), width), np.float32)
    features += rng.standard_normal((classes, width), np.float32)[category] / width**0.5
    return {"features": features, "category": category}


def folder(path, nodes, edges, width=0, classes=10):
    """A graph folder, unless it is there already."""
    if not (path / "edges.parquet").exists():
        path.mkdir(parents=True, exist_ok=True)
        ends, place = social_edges(nodes, edges)
        own = labelled(place, width, classes) if width else {}
        tables = graph_tables(ends, **own, region=place * 16 // nodes)
        pq.write_table(tables.nodes, path / "nodes.parquet")
        pq.write_table(tables.edge_sheets[0].sheet.table, path / "edges.parquet")
    return path
