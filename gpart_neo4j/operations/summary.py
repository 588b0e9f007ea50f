"""The base of every result."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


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
