"""Public data sets, fetched from where PyG fetches them and parsed by its readers.

PyG's dataset classes also cache what they parse as a pickle, which gpart never reads, so only
their addresses and readers are used.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpart_neo4j import progress
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.home import cache_folder
from gpart_neo4j.stores.tables import Tables


def amazon(name: str, root: Path | None) -> Tables:
    """Co-purchases of Shchur et al. 2018, from the reviews of McAuley et al. 2015."""
    from torch_geometric.datasets import Amazon
    from torch_geometric.io import read_npz

    file_name = f"amazon_electronics_{name}.npz"
    path = _find(root, file_name) if root else _download(Amazon.url + file_name)
    try:
        data = read_npz(str(path), to_undirected=False)
        with np.load(path) as arrays:
            category = data.y.numpy()
            if "class_names" in arrays:
                category = arrays["class_names"][category]
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise UsageError(f"{path} is damaged, or is not the Amazon data set.") from error
    return graph_tables(data.edge_index.numpy(), features=data.x.numpy(), category=category)


def graph_tables(edge_index: NDArray[Any], **properties: Any) -> Tables:
    """Nodes keyed from 0. A matrix becomes a column of lists."""

    def column(values: Any) -> Any:
        if getattr(values, "ndim", 1) == 1:
            return values
        offsets = np.arange(len(values) + 1) * values.shape[1]
        return pa.ListArray.from_arrays(offsets, values.ravel())

    nodes = {name: column(values) for name, values in properties.items()}
    ids = np.arange(len(next(iter(nodes.values()))))
    return Tables(
        pa.table({"id": ids, **nodes}), pa.table({"source": edge_index[0], "target": edge_index[1]})
    )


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
