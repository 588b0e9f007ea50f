"""The Java source of the procedures that run operations, generated from their declarations.

The plugin's build compiles it with the hand-written sources, so a new operation or result field
reaches Cypher with no change to them.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel, to_pascal

from gpart_neo4j.operations import OPERATIONS
from gpart_neo4j.operations.config.base import own_first
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import Summary
from gpart_neo4j.operations.models import ModelInfo

_MODES = {
    "write": "Writes the answers to the graph.",
    "stats": "Returns only the summary.",
    "stream": "Returns the answers as rows.",
}
# Neo4j shows the description when a call has too many arguments, as one written for GDS does.
_NO_GRAPH_NAME = "It takes no graph name."
_JAVA_TYPES = {"integer": "Long", "number": "Double", "string": "String", "boolean": "Boolean"}


class _Procedure(NamedTuple):
    name: str
    """What follows `gpart.` in a call."""
    operation: str
    mode: str
    record: str
    """The Java class of what it yields."""
    description: str


def java_source() -> str:
    """The text of `Operations.java`."""
    results: list[type[Summary]] = [*(each.result for each in OPERATIONS), Estimate, ModelInfo]
    templates = Environment(
        loader=PackageLoader("gpart_neo4j.worker"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("Operations.java").render(
        procedures=[each for operation in OPERATIONS for each in _procedures(operation)],
        results={result.__name__: _columns(result) for result in results},
        rows={_row_class(each): _row_columns(each) for each in OPERATIONS if each.columns},
        ends={_row_class(each): each.result.node_columns for each in OPERATIONS if each.columns},
    )


def _procedures(operation: Operation[..., Any]) -> Iterator[_Procedure]:
    """List an operation's procedures: one per mode if it has output columns, or else just one."""
    base, result = to_camel(operation.name.replace("-", "_")), operation.result.__name__
    for mode, effect in (_MODES if operation.columns else {"run": ""}).items():
        name = f"{base}.{mode}" if operation.columns else base
        record = _row_class(operation) if mode == "stream" else result
        text = " ".join(f"{operation.config.__doc__} {effect} {_NO_GRAPH_NAME}".split())
        yield _Procedure(name, operation.name, mode, record, text)
        if operation.estimator:
            text = f"Estimates the memory that gpart.{name} needs in the worker."
            yield _Procedure(
                f"{name}.estimate", operation.name, "estimate", Estimate.__name__, text
            )


def _row_class(operation: Operation[..., Any]) -> str:
    return to_pascal(operation.name.replace("-", "_")) + "Row"


def _row_columns(operation: Operation[..., Any]) -> dict[str, str]:
    return {
        each.name: _java_type(TypeAdapter(each.type).json_schema()) for each in operation.columns
    }


def _columns(result: type[Summary]) -> dict[str, str]:
    """The Java type of each field. The result's own fields come first, and the shared ones last."""
    schemas = result.model_json_schema(by_alias=True)["properties"]
    return {name: _java_type(schemas[name]) for name in map(to_camel, own_first(result))}


def _java_type(schema: Mapping[str, Any]) -> str:
    """The type in which the plugin's JSON parser returns a value of this JSON schema."""
    options = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    if len(options) > 1:
        return "Number" if {*map(_java_type, options)} <= {"Long", "Double"} else "Object"
    (option,) = options
    kind = option.get("type", "")
    if kind == "array":
        return f"List<{_java_type(option.get('items', {}))}>"
    if kind == "object" or "$ref" in option:
        return "Map<String, Object>"
    return _JAVA_TYPES.get(kind, "Object")
