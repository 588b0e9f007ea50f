"""How a trained model is stored: a tree of records and its arrays, in a safetensors file."""

from gpart_neo4j.model_file.container import SavedModel, damaged
from gpart_neo4j.model_file.records import Arrays, RecordCodec, Records

__all__ = ["Arrays", "RecordCodec", "Records", "SavedModel", "damaged"]
