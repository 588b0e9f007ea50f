"""What `predict` and a training operation need to know about one kind of node model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from gpart_neo4j.graph import Column, Floats, Matrix
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.operation import OutputColumn
from gpart_neo4j.operations.core.results import NodeResult, Printed

if TYPE_CHECKING:
    from gpart_neo4j.learning.supervised import SupervisedModel
    from gpart_neo4j.report.figures import Figure


class AnswerResult(NodeResult):
    """The fields of every result that predicts a node property."""

    target_property: str
    """The property that the model learnt to predict."""
    notes: Annotated[list[str], Printed.AS_LINES] = []  # noqa: RUF012  pydantic copies a default.
    """Advice on reading the answers, such as how to rank nodes by a rare class."""


class Answers[Model: "SupervisedModel", Keys](ABC):
    """How one kind of model's estimates become columns, result fields and figures."""

    kind: str
    """The kind that its saved models have."""
    columns: Sequence[OutputColumn]
    own_keys: type[Config]
    """The keys of `predict` that mean nothing for other kinds."""

    @abstractmethod
    def decode(self, saved: SavedModel) -> Model:
        """The model in a file of this kind."""

    @abstractmethod
    def fields(self, model: Model, keys: Keys) -> dict[str, Any]:
        """The result's fields that describe the answers."""

    @abstractmethod
    def node_properties(self, model: Model, estimates: Matrix, keys: Keys) -> dict[str, Column]:
        """The values of the `columns`."""

    @abstractmethod
    def figures(self, rows: Mapping[str, Column], certainty: Floats) -> "Iterator[Figure]":
        """A report's figures. `rows` has each node's key and its answer."""
