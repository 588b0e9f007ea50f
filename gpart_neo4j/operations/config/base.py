"""The base class of configurations, and the markers that their keys can carry."""

import inspect
from collections.abc import Mapping
from enum import Enum, auto
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema

from gpart_neo4j.errors import UsageError, unknown_name

NO_GRAPH_NAME = "there is no projected graph, so select with `node_labels` and `relationship_types`"
_GDS_KEYS = {
    **dict.fromkeys(["graphName", "nodeProjection", "relationshipProjection"], NO_GRAPH_NAME),
    "mutateProperty": "there is no projected graph, so pass `write_property`, or stream",
    "mutateRelationshipType": "there is no projected graph, so pass `write_relationship_type`",
    "topN": "`top_k` limits the links of each node, and `min_probability` those of all",
    "writeConcurrency": "`concurrency` serves for the write too",
    "readConcurrency": "`concurrency` serves for the read too",
    "seedProperty": "gpart.sync updates a written result, starting from its values",
    "orientation": "there is none, and a cut counts a relationship whichever way it points",
    "jobId": "gpart.submit returns the id that it gives a job",
}
_PATTERN_MEANINGS = {
    "model_name": "up to 100 letters, digits, dots, hyphens and underscores",
    "device": "auto, cpu, cuda or cuda:N",
}

T = TypeVar("T")
PythonOnly = Annotated[SkipJsonSchema[T], Field(exclude=True)]
"""Marks a key whose value is a Python object. The other interfaces lack it, and no dump has it."""


class Role(Enum):
    """Marks a key, in `Annotated`, with what its value stands for."""

    READS = auto()
    """Properties or models that the run reads."""
    WRITES = auto()
    """Properties or models that the run changes."""
    QUERIES = auto()
    """A list of queries, which the command line takes as a file."""
    VALUES = auto()
    """Texts or numbers, which the command line cannot tell apart."""


class Config(BaseModel):
    """The base of every configuration. It takes keys spelt as in Python or as in Cypher."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        defer_build=True,
        extra="forbid",
        frozen=True,
        loc_by_alias=False,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        validate_by_name=True,
    )

    @classmethod
    def parse(cls, keys: Mapping[str, Any], camel: bool = False) -> Self:
        """Validate `keys`, and explain the first fault in one sentence.

        `camel` says that they come from Cypher, which cannot give the Python-only keys.
        """
        for key in cls.model_fields.keys() - cls.portable_fields() if camel else ():
            if key in keys or to_camel(key) in keys:
                raise UsageError(f"`{key}` takes a Python object, so it works only in Python.")
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        if isinstance(cause := fault.get("ctx", {}).get("error"), UsageError):
            raise cause
        key = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            if hint := _GDS_KEYS.get(to_camel(key)):
                raise UsageError(f"{key!r} is a key of GDS. Here {hint}.")
            known = map(to_camel, cls.portable_fields()) if camel else cls.model_fields
            raise unknown_name("there is no key named", key, known)
        if fault["type"] == "missing":
            raise UsageError(f"`{key}` is required.")
        reason = fault["msg"][0].lower() + fault["msg"][1:]
        if fault["type"] == "string_pattern_mismatch" and key in _PATTERN_MEANINGS:
            reason = f"it should be {_PATTERN_MEANINGS[key]}"
        raise UsageError(f"`{key}` cannot be {fault['input']!r}: {reason}.")

    @classmethod
    def among(cls, keys: Mapping[str, Any]) -> Self:
        """Parse those of another configuration's `keys`, spelt as in Cypher, that this one has."""
        aliases = {field.alias for field in cls.model_fields.values()}
        return cls.parse({key: value for key, value in keys.items() if key in aliases})

    @classmethod
    def portable_fields(cls) -> dict[str, FieldInfo]:
        """The keys that every interface has, which are all but the `PythonOnly` ones."""
        return {key: field for key, field in cls.model_fields.items() if not field.exclude}

    def reads(self) -> set[str]:
        """The names of the properties and models that the keys say to read."""
        return self._names(Role.READS)

    def writes(self) -> set[str] | None:
        """The names of the properties and models that a run changes. `None` means any result."""
        return self._names(Role.WRITES)

    def changed(self, *keys: str) -> list[str]:
        """Return those of `keys` whose values differ from their defaults."""
        fields = type(self).model_fields
        return [key for key in keys if getattr(self, key) != fields[key].default]

    def forbid_together(self, key: str, *others: str) -> None:
        """Refuse `key` if it is given together with any of `others`."""
        if self.changed(key) and (clashes := self.changed(*others)):
            raise UsageError(f"`{key}` and `{clashes[0]}` cannot be used together.")

    def _names(self, role: Role) -> set[str]:
        keys = [key for key, field in type(self).model_fields.items() if role in field.metadata]
        values = [getattr(self, key) or () for key in keys]
        return {name for value in values for name in ([value] if isinstance(value, str) else value)}


def own_first(model: type[BaseModel]) -> list[str]:
    """List a configuration's keys or a result's fields, with the inherited ones last."""
    declared = [key for owner in model.__mro__ for key in inspect.get_annotations(owner)]
    return [key for key in dict.fromkeys(declared) if key in model.model_fields]
