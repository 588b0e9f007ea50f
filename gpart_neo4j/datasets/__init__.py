"""Sources for `gpart import`, each read into `Tables`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpart_neo4j.datasets import public
from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.tables import Tables

DATASETS: dict[str, Callable[[Path | None], Tables]] = {
    "amazon-photo": partial(public.amazon, "photo"),
    "amazon-computers": partial(public.amazon, "computers"),
    "ppi": public.ppi,
    "reddit": public.reddit,
}


def read(source: str, root: Path | None = None, options: FileOptions | None = None) -> Tables:
    """Read a graph in a file or folder, or a public data set by name.

    A data set's raw files are in `root`, or are downloaded. Without `root`, a folder of tables wins
    over a data set of the same name.
    """
    if source in DATASETS and (root or not any(Path(source).glob("nodes.*"))):
        return DATASETS[source](root)
    if not Path(source).exists():
        raise unknown_name("there is no file, folder or data set named", source, DATASETS)
    if root:
        raise UsageError(f"`root` applies only to the data sets: {', '.join(DATASETS)}.")
    return layouts.read(Path(source), options or FileOptions())
