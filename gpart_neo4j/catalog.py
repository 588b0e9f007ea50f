"""A model to and from bytes: safetensors, with a JSON description in its header. Never pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from gpart_neo4j.errors import GPartError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedModel:
    kind: str
    description: Mapping[str, Any]
    """What the user sees of the model: its inputs, and how it was trained."""
    architecture: Mapping[str, Any]
    """What its algorithm needs, beside the arrays, to rebuild it."""
    arrays: Mapping[str, NDArray[Any]]

    def to_bytes(self) -> bytes:
        header = {
            "formatVersion": FORMAT_VERSION,
            "kind": self.kind,
            "description": self.description,
            "architecture": self.architecture,
        }
        arrays = {name: array.copy(order="C") for name, array in self.arrays.items()}
        return safetensors.numpy.save(arrays, {"gpart": json.dumps(header)})

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "SavedModel":
        try:
            arrays = safetensors.numpy.load(content)
            # The library reads metadata only from a path. It follows the header's 8-byte length.
            length = int.from_bytes(content[:8], "little")
            header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["gpart"])
            if header["formatVersion"] != FORMAT_VERSION:
                raise GPartError(
                    f"{name} has format {header['formatVersion']}, which this gpart cannot read. "
                    "Upgrade gpart."
                )
            return cls(header["kind"], dict(header["description"]), header["architecture"], arrays)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise GPartError(f"{name} is not a gpart model, or is damaged.") from error
