"""The keys that say how to read files, parsed and spelt as every configuration's are."""

from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.stores.files.options import FileOptions


class FileConfig(FileOptions, Config):
    pass
