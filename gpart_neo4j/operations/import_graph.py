"""`import`: put a folder of tables, or a public data set, into the database."""

import re
from pathlib import Path

from pydantic import Field

from gpart_neo4j.operations.config.common import Name
from gpart_neo4j.operations.config.files import FileConfig
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import Summary


class ImportConfig(FileConfig):
    """Import a graph in files, or a public data set. Importing twice adds nothing."""

    source: str | Path = Field(kw_only=False)
    """A file or a folder, or the name of a public data set: amazon-photo,
    amazon-computers, ppi or reddit."""
    label: Name | None = None
    """Gives the nodes this label. By default, it is made from the source's name, as in
    AmazonPhoto."""
    relationship_type: Name = "LINKS_TO"
    """Gives the relationships this type, if the table of edges has no type column."""
    root: str | Path | None = None
    """Reads a public data set's raw files from this folder. By default, they are downloaded."""
    overwrite: bool = False
    """Imports even if other nodes already have the label. Nodes with the same id are updated, and
    missing nodes and relationships are added."""


class ImportResult(Summary):
    label: str
    """The label of the imported nodes."""
    node_count: int
    """The number of nodes in the source."""
    relationship_count: int
    """The number of relationships in the source."""
    nodes_created: int
    """The number of nodes that the database did not have yet."""
    relationships_created: int
    """The number of relationships that the database did not have yet."""
    pre_processing_millis: int
    """The time taken to read the source, in milliseconds."""
    write_millis: int
    """The time taken to write, in milliseconds."""


def import_graph(context: Context, config: ImportConfig) -> ImportResult:
    from gpart_neo4j import datasets
    from gpart_neo4j.stores.neo4j.write.importer import load

    connection = context.database("an import").connection
    watch = Stopwatch()
    tables = datasets.read(str(config.source), Path(config.root) if config.root else None, config)
    reading = watch.lap()
    words = re.findall(r"[^\W_]+", Path(config.source).resolve().name)
    label = config.label or "".join(word[0].upper() + word[1:] for word in words) or "Node"
    loaded = load(connection, tables, label, config.relationship_type, config.overwrite)
    return ImportResult(
        label=label,
        node_count=len(tables.nodes),
        relationship_count=len(tables.edges),
        pre_processing_millis=reading,
        write_millis=watch.lap(),
        **vars(loaded),
    )


IMPORT = Operation("import", ImportConfig, import_graph, needs_database=True, argument="source")
