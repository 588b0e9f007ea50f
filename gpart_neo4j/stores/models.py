"""Where a store keeps saved models."""

from collections.abc import Hashable
from typing import Protocol

from gpart_neo4j.errors import UsageError, unknown_name


class ModelCatalog(Protocol):
    """A store's saved models, as bytes by name. Saving one is atomic."""

    def names(self) -> list[str]: ...

    def require_writable(self) -> None:
        """Raise now if `save` would later fail for lack of permission."""

    def is_taken(self, name: str) -> bool:
        """Whether saving under `name` would replace a model that is not this run's own."""

    def version(self, name: str) -> Hashable:
        """A value that is quick to read, and changes when the model is replaced or dropped."""

    def load(self, name: str) -> bytes: ...

    def save(self, name: str, content: bytes, replace: bool) -> None: ...

    def drop(self, name: str) -> None: ...


def no_such_model(name: str, catalog: ModelCatalog) -> UsageError:
    return unknown_name("there is no model named", name, catalog.names())


def model_exists(name: str) -> UsageError:
    return UsageError(
        f"a model named {name!r} exists. Choose another name, or pass `replace_model`."
    )
