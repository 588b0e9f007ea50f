"""`import`: put a folder of tables, or a public data set, into the database."""

import re
from dataclasses import asdict
from pathlib import Path

from pydantic import Field

from gpart_neo4j.operations.config.common import Name
from gpart_neo4j.operations.config.files import FileConfig
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Summary


class ImportConfig(FileConfig):
    """Import a graph in files, or a public data set. Importing twice adds nothing."""

    source: str | Path = Field(kw_only=False)
    """A file or a folder, or the name of a public data set: amazon-photo,
    amazon-computers, ppi or reddit."""
    label: Name | None = None
    """Gives all nodes this label, beside those from the files. By default, it is made from the
    source's name, as in AmazonPhoto, unless each of several tables has a label of its own."""
    relationship_type: Name = "LINKS_TO"
    """Gives the relationships this type, if the table of edges has no type column."""
    root: str | Path | None = None
    """Reads a public data set's raw files from this folder. By default, they are downloaded."""
    overwrite: bool = False
    """Imports even if other nodes already have the label, and gives stored nodes and relationships
    the values of their rows. Nothing is deleted."""
    append: bool = False
    """Adds a relationship for each row whose values no stored one has. By default, a row may count
    as an edit of a stored relationship with the same ends and type."""


class ImportResult(Summary):
    label: str | None
    """The label that the import gave to all nodes, if it gave one."""
    node_labels: list[str]
    """Every label of the imported nodes."""
    node_count: int
    """The number of nodes in the source."""
    relationship_count: int
    """The number of relationships in the source."""
    nodes_created: int
    """The number of nodes that the database did not have yet."""
    relationships_created: int
    """The number of relationships that the database did not have yet."""
    nodes_updated: int
    """The number of stored nodes whose values `overwrite` changed."""
    relationships_updated: int
    """The number of stored relationships whose values `overwrite` changed."""
    nodes_differing: int
    """The number of stored nodes whose values still differ from their rows."""
    relationships_differing: int
    """The number of stored relationships whose values still differ from their rows."""
    nodes_not_in_source: int
    """The number of stored nodes with the source's labels that it has no row for."""
    relationships_not_in_source: int
    """The number of stored relationships among nodes with those labels that it has no row for."""
    left_out: list[LeftOut]
    """What was not imported, what only the database has, and the labels that got no constraint."""
    pre_processing_millis: int
    """The time taken to read the source, in milliseconds."""
    write_millis: int
    """The time taken to write, in milliseconds."""


def import_graph(context: Context, config: ImportConfig) -> ImportResult:
    from gpart_neo4j import datasets
    from gpart_neo4j.stores.neo4j.write.import_source import Source
    from gpart_neo4j.stores.neo4j.write.importer import load

    connection = context.database("an import").connection
    watch = Stopwatch()
    tables = datasets.read(str(config.source), Path(config.root) if config.root else None, config)
    label = config.label or _default_label(Path(config.source).resolve())
    source = Source.of(tables, label, config.relationship_type, not config.label)
    reading = watch.lap()
    loaded = load(connection, source, config.overwrite, config.append)
    counts = asdict(loaded.differences)
    left_out = {**tables.left_out, **source.labelling.left_out(), **counts.pop("left_out")}
    return ImportResult(
        label=source.labelling.shared,
        node_labels=[*source.tables.labels],
        left_out=[LeftOut(name=name, reason=reason) for name, reason in left_out.items()],
        node_count=len(tables.nodes),
        relationship_count=len(tables.edges),
        pre_processing_millis=reading,
        write_millis=watch.lap(),
        nodes_created=loaded.nodes_created,
        relationships_created=loaded.relationships_created,
        **counts,
    )


def _default_label(path: Path) -> str:
    words = re.findall(r"[^\W_]+", path.name.partition(".")[0] if path.is_file() else path.name)
    return "".join(word[0].upper() + word[1:] for word in words) or "Node"


IMPORT = Operation("import", ImportConfig, import_graph, needs_database=True, argument="source")
