"""The keys that say how to read a graph's files, where the files alone leave it open."""

from pydantic import BaseModel, ConfigDict


class FileOptions(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, use_attribute_docstrings=True)

    encoding: str | None = None
    """Reads text files in this encoding, such as cp1252 or utf-16. The default is UTF-8."""
