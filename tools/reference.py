"""Print the reference of keys and results: python tools/reference.py > docs/reference.md"""

import json
import sys

from gpart_neo4j.operations import OPERATIONS
from gpart_neo4j.operations.config.files import FileConfig

INTRODUCTION = """\
# Reference

Made from the configuration types by `tools/reference.py`. A key is `writeProperty` in Cypher,
`--write-property` on the command line, and `write_property` in Python. On the command line a
list is repeated or comma-separated, and a boolean has a `--no-` form.
"""
KEY_HEADER = "| key | values | default | meaning |"


def values(schema):
    option = schema.get("anyOf", [schema])[0]
    kinds = {"array": "list", "object": "map"}
    return (
        ", ".join(option.get("enum", ()))
        or option.get("const")
        or kinds.get(option["type"], option["type"])
    )


def description(schema):
    """A field's docstring on one line, as a table's cell needs it."""
    if "description" not in schema:
        sys.exit(f"{schema.get('title', 'A field')} needs a docstring.")
    return " ".join(schema["description"].split())


def key_rows(operation):
    return config_rows(operation.config)


def config_rows(config):
    schema = config.model_json_schema()
    for key, field in schema["properties"].items():
        default = "" if field.get("default") is None else json.dumps(field["default"]).strip('"')
        default = {"concurrency": "all cores"}.get(key, default)
        default = "required" if key in schema.get("required", ()) else default
        yield f"| `{key}` | {values(field)} | {default} | {description(field)} |"
    for key, field in config.model_fields.items():
        if key not in config.portable_fields():
            yield f"| `{key}` | Python only | | {' '.join(field.description.split())} |"


def field_rows(operation):
    for name, field in operation.result.model_json_schema()["properties"].items():
        yield f"| `{name}` | {description(field)} |"


def section(title, header, rows):
    return ["", title, "", header, "|---" * (header.count("|") - 1) + "|", *rows]


def text():
    lines = [INTRODUCTION.rstrip()]
    for rows, header, noun in [
        (key_rows, KEY_HEADER, "keys"),
        (field_rows, "| field | meaning |", "result"),
    ]:
        own = {operation.name: [*rows(operation)] for operation in OPERATIONS}
        shared = [row for row in own["evaluate"] if all(row in found for found in own.values())]
        lines += section(f"## Every operation's {noun}", header, shared)
        for name, found in own.items():
            lines += section(f"### `{name}`", header, [row for row in found if row not in shared])
    title = "## Reading files\n\nThese keys go with `--graph`, `GPart.from_files` and `import`."
    lines += section(title, KEY_HEADER, config_rows(FileConfig))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.stdout.write(text())
