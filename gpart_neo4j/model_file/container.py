"""A model to and from bytes: safetensors, with a JSON description in its header. Never pickle."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from gpart_neo4j.errors import GPartError

NEWEST_FORMATS = {"classifier": 2, "embedding": 2, "gap": 2, "links": 1, "regressor": 2}
"""The format that each kind of model is written in. All earlier ones are read."""


@dataclass(frozen=True)
class SavedModel:
    kind: str
    description: Mapping[str, Any]
    """What the user sees of the model: its inputs, and how it was trained."""
    architecture: Mapping[str, Any]
    """What its algorithm needs, beside the arrays, to rebuild it."""
    arrays: Mapping[str, NDArray[Any]]
    read_format: int | None = None
    """The format of the file that it came from, which it keeps when it is saved again."""

    @property
    def format_version(self) -> int:
        return self.read_format or NEWEST_FORMATS[self.kind]

    def to_bytes(self) -> bytes:
        header = {
            "formatVersion": self.format_version,
            "kind": self.kind,
            "description": self.description,
            "architecture": self.architecture,
            "checksum": self._checksum(),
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
            kind, version = header["kind"], header["formatVersion"]
            if version not in range(1, NEWEST_FORMATS.get(kind, 0) + 1):
                raise GPartError(
                    f"{name} has format {version} of the kind {kind!r}, which this gpart cannot "
                    "read. Upgrade gpart."
                )
            description, architecture = dict(header["description"]), dict(header["architecture"])
            model = cls(kind, description, architecture, arrays, version)
            # gpart 0.1 wrote none.
            if (version > 1 or "checksum" in header) and header["checksum"] != model._checksum():
                raise damaged(name, "its checksum does not match")
        except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise GPartError(f"{name} is not a gpart model, or is damaged.") from error
        return model

    def _checksum(self) -> str:
        digest = hashlib.sha256(json.dumps(self.architecture).encode())
        for name in sorted(self.arrays):
            digest.update(self.arrays[name].tobytes())
        return digest.hexdigest()


def damaged(name: str, reason: str) -> GPartError:
    return GPartError(f"{name} is damaged: {reason}. Train it again, or import a sound copy.")
