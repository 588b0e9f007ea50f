"""Listing, describing, moving and dropping saved models."""

from pathlib import Path
from typing import Annotated, Any

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.operations.config.common import ModelName
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import Summary
from gpart_neo4j.runtime.atomic import replacing
from gpart_neo4j.stores.base import Store
from gpart_neo4j.stores.models import model_exists
from gpart_neo4j.stores.results import StoredResult, result_model_name

_MAX_FILE_BYTES = 2**31


class ModelInfo(Summary):
    """A saved model's name, kind, size and description."""

    name: str
    kind: str
    """Such as classifier or gap, or unreadable if the model is damaged or from a newer gpart."""
    format_version: int | None = None
    size_bytes: int | None = None
    description: dict[str, Any]


class DropModelConfig(Config):
    """Delete a saved model."""

    model_name: Annotated[ModelName, Role.WRITES]


class Models:
    """The models that are saved with a graph: in its database, or for files in `GPART_HOME`."""

    def __init__(self, store: Store) -> None:
        self._catalog = store.models

    def list(self) -> list[ModelInfo]:
        """Describe every saved model."""
        return [self._describe_if_readable(name) for name in self._catalog.names()]

    def describe(self, name: str) -> ModelInfo:
        """Return a model's inputs, and how it was trained."""
        content = self._catalog.load(name)
        model = SavedModel.from_bytes(content, f"the model {name!r}")
        return ModelInfo(
            name=name,
            kind=model.kind,
            format_version=model.format_version,
            size_bytes=len(content),
            description=dict(model.description),
        )

    def drop(self, name: str) -> None:
        """Delete a saved model."""
        self._catalog.drop(name)

    def export_file(self, name: str, path: str | Path, overwrite: bool = False) -> None:
        """Write the model as one safetensors file."""
        if Path(path).exists() and not overwrite:
            raise UsageError(f"{path} exists. Choose another file, or pass `overwrite`.")
        with replacing(Path(path)) as draft:
            draft.write_bytes(self._catalog.load(name))

    def import_file(
        self, path: str | Path, model_name: str | None = None, replace_model: bool = False
    ) -> ModelInfo:
        """Save an exported model here, by default under the file's name."""
        path = Path(path)
        name = DropModelConfig.parse({"model_name": model_name or path.stem}).model_name
        if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
            raise UsageError(f"{path} is not a file of at most 2 GiB.")
        content = path.read_bytes()
        SavedModel.from_bytes(content, str(path))
        self._catalog.save(name, content, replace_model)
        return self.describe(name)

    def _describe_if_readable(self, name: str) -> ModelInfo:
        try:
            return self.describe(name)
        except GPartError as error:
            return ModelInfo(name=name, kind="unreadable", description={"error": str(error)})


def load(store: Store, name: str, *kinds: str) -> SavedModel:
    """Load a saved model, and refuse one of another kind."""
    model = SavedModel.from_bytes(store.models.load(name), f"the model {name!r}")
    if model.kind not in kinds:
        found, needed = (
            f"{'an' if own[0] in 'aeiou' else 'a'} {own}"
            for own in (model.kind, " or ".join(kinds))
        )
        raise UsageError(f"{name!r} is {found} model, but {needed} model is needed.")
    return model


def of_result(store: Store, record: StoredResult) -> SavedModel:
    """Load the copy of its model that a written result keeps."""
    name = result_model_name(record.origin)
    if not store.models.is_taken(name):
        raise UsageError(f"{record.property!r} has lost its model. Run {record.operation} again.")
    return SavedModel.from_bytes(store.models.load(name), f"the model of {record.property!r}")


def require_free(store: Store, name: str, replace: bool) -> None:
    """Check before training that a model can be saved under `name`."""
    store.models.require_writable()
    if not replace and store.models.is_taken(name):
        raise model_exists(name)


def drop_model(context: Context, config: DropModelConfig) -> ModelInfo:
    models = Models(context.store)
    dropped = models._describe_if_readable(config.model_name)
    models.drop(config.model_name)
    return dropped


DROP_MODEL = Operation("drop-model", DropModelConfig, drop_model)
