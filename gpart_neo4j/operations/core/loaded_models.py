"""Keeping saved models in memory between runs, for as long as nobody replaces them."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, cast

from gpart_neo4j.stores.models import ModelCatalog

_MAX_MODELS = 4


class LoadedModels:
    """The most recently used models of one store, ready to apply."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[Hashable, Any]] = {}
        self._lock = threading.Lock()

    def get[T](self, catalog: ModelCatalog, name: str, load: Callable[[], T]) -> T:
        """What `load` gave before, if the catalog still has that version of the model."""
        with self._lock:
            loaded_version, model = self._loaded.pop(name, (None, None))
            # Before the load, so that a model which is replaced in between is loaded again.
            version = catalog.version(name)
            self._loaded[name] = version, model if version == loaded_version else load()
            while len(self._loaded) > _MAX_MODELS:
                del self._loaded[next(iter(self._loaded))]
            return cast("T", self._loaded[name][1])
