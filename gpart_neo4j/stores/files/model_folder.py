"""Models as files, for graphs that live in files."""

from collections.abc import Hashable
from pathlib import Path
from urllib.parse import quote, unquote

from gpart_neo4j.runtime.atomic import file_version, replacing, require_writable
from gpart_neo4j.stores.models import model_exists, no_such_model

_SUFFIX = ".safetensors"


class ModelFolder:
    """A `ModelCatalog` that keeps each model as a safetensors file in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        return sorted(unquote(path.stem) for path in self._folder.glob(f"*{_SUFFIX}"))

    def require_writable(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        require_writable(self._path("model"), "model_name", [_SUFFIX])

    def is_taken(self, name: str) -> bool:
        return self._path(name).exists()

    def version(self, name: str) -> Hashable:
        return file_version(self._existing(name))

    def load(self, name: str) -> bytes:
        return self._existing(name).read_bytes()

    def save(self, name: str, content: bytes, replace: bool) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._path(name)) as draft:
            draft.write_bytes(content)
            if self.is_taken(name) and not replace:
                raise model_exists(name)

    def drop(self, name: str) -> None:
        self._existing(name).unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{quote(name, safe='')}{_SUFFIX}"

    def _existing(self, name: str) -> Path:
        if name not in self.names():
            raise no_such_model(name, self)
        return self._path(name)
