"""The base of every result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, PrivateAttr
from pydantic.alias_generators import to_camel, to_snake

if TYPE_CHECKING:
    from gpart_neo4j.report.figures import Figure


class Summary(BaseModel):
    """Fields that are spelt as in Python, and as in Cypher once dumped `by_alias`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        frozen=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        validate_by_name=True,
    )
    _figures: Sequence["Figure"] = PrivateAttr(default=())

    def to_html(self) -> str:
        """A page that works offline. After `report`, it has the figures that need the graph."""
        from gpart_neo4j.report import page

        return page.document(self._title(), self.model_dump(), self._figures)

    def _repr_html_(self) -> str:
        from gpart_neo4j.report import page

        return page.fragment(self._title(), self.model_dump(), self._figures)

    def _title(self) -> str:
        return to_snake(type(self).__name__.removesuffix("Result")).replace("_", " ").capitalize()
