"""Public data sets, fetched from where PyG fetches them and parsed by its readers.

PyG's dataset classes also cache what they parse as a pickle, which gpart never reads, so only
their addresses, file formats and readers are used.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.atomic import replacing
from gpart_neo4j.runtime.folders import cache_folder
from gpart_neo4j.stores.files.assembly import plain_graph
from gpart_neo4j.stores.files.tables import Tables


def amazon(name: str, root: Path | None) -> Tables:
    """Co-purchases of Shchur et al. 2018, from the reviews of McAuley et al. 2015."""
    from torch_geometric.datasets import Amazon
    from torch_geometric.io import read_npz

    file_name = f"amazon_electronics_{name}.npz"
    path = _raw_file(root, file_name, Amazon.url + file_name)
    with _parsing("Amazon"):
        data = read_npz(str(path), to_undirected=False)
        with np.load(path) as arrays:
            category = data.y.numpy()
            if "class_names" in arrays:
                category = arrays["class_names"][category]
    return graph_tables(data.edge_index.numpy(), features=data.x.numpy(), category=category)


def ppi(root: Path | None) -> Tables:
    """Protein interactions in 24 tissues (Zitnik and Leskovec 2017; Hamilton et al. 2017)."""
    from torch_geometric.datasets import PPI

    edges, pieces, first = [], [], 0
    for stem, split in (("train", "train"), ("valid", "val"), ("test", "test")):
        names = [
            f"{stem}_{end}" for end in ("graph.json", "feats.npy", "labels.npy", "graph_id.npy")
        ]
        graph, *paths = (_raw_file(root, name, PPI.url) for name in names)
        with _parsing("PPI"):
            x, y, tissue = map(np.load, paths)
            listed = json.loads(graph.read_bytes())
            links = listed.get("links") or listed["edges"]
            pairs = np.array([(link["source"], link["target"]) for link in links])
            edges.append(first + pairs[pairs[:, 0] != pairs[:, 1]])
        pieces.append((x, y, np.char.add(split, tissue.astype(str)), np.full(len(x), split)))
        first += len(x)
    x, y, tissue, splits = map(np.concatenate, zip(*pieces, strict=True))
    return graph_tables(
        np.concatenate(edges).T,
        features=x.astype(np.float32),
        category=[[f"c{number}" for number in np.flatnonzero(row)] for row in y],
        split=splits,
        tissue=tissue,
    )


def reddit(root: Path | None) -> Tables:
    """Posts, linked once if the same user commented on both (Hamilton et al. 2017)."""
    from torch_geometric.datasets import Reddit

    data, graph = (_raw_file(root, f"reddit_{end}.npz", Reddit.url) for end in ("data", "graph"))
    with _parsing("Reddit"), np.load(data) as arrays:
        adjacency = sparse.coo_array(sparse.load_npz(graph))
        once = adjacency.row < adjacency.col
        return graph_tables(
            np.stack([adjacency.row[once], adjacency.col[once]]),
            features=arrays["feature"].astype(np.float32),
            category=arrays["label"],
            split=np.array(["train", "val", "test"])[arrays["node_types"] - 1],
        )


def graph_tables(edge_index: NDArray[Any], **properties: Any) -> Tables:
    """Tables from `edge_index` [2, num_edges] and node properties. A matrix becomes lists."""

    def column(values: Any) -> Any:
        if getattr(values, "ndim", 1) == 1:
            return values
        offsets = np.arange(len(values) + 1) * values.shape[1]
        return pa.ListArray.from_arrays(offsets, values.ravel())

    nodes = {name: column(values) for name, values in properties.items()}
    ids = np.arange(len(next(iter(nodes.values()))))
    return plain_graph(
        pa.table({"id": ids, **nodes}), pa.table({"source": edge_index[0], "target": edge_index[1]})
    )


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, LookupError, ValueError) as error:
        raise UsageError(f"the raw files are damaged, or are not the {name} data set.") from error


def _raw_file(root: Path | None, file_name: str, url: str) -> Path:
    if root:
        return _find(root, file_name)
    download = _download(url)
    if download.suffix != ".zip":
        return download
    path = download.with_name(file_name)
    if not path.exists():
        with _parsing(download.stem), ZipFile(download) as archive, replacing(path) as draft:
            draft.write_bytes(archive.read(file_name))
    return path


def _find(root: Path, file_name: str) -> Path:
    """The file in `root` itself, or where PyG would have put it."""
    for pattern in (file_name, f"raw/{file_name}", f"*/raw/{file_name}"):
        for path in sorted(root.glob(pattern)):
            return path
    raise UsageError(f"{root} has no {file_name}. Leave `root` out to download it.")


def _download(url: str) -> Path:
    from torch_geometric.data import download_url

    path = cache_folder() / "datasets" / url.rpartition("/")[2]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with progress.stage("Downloading"), TemporaryDirectory(dir=path.parent) as draft:
                Path(download_url(url, draft, log=False)).replace(path)
        except OSError as error:
            raise GPartError(
                f"could not download {url}. Fetch it yourself, and name its folder as `root`."
            ) from error
    return path
