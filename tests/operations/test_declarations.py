"""The interfaces follow what an operation declares."""

from dataclasses import replace

import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.cli.derive import command_for
from gpart_neo4j.operations import OPERATIONS
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.write import WRITE


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_every_key_that_names_a_property_or_model_says_whether_it_is_written(operation):
    """The worker orders its jobs by these marks."""
    for key, field in operation.config.model_fields.items():
        if key.endswith(("property", "properties", "model_name")):
            assert (Role.READS in field.metadata) != (Role.WRITES in field.metadata), key


def test_a_python_only_key_is_in_no_other_interface_and_in_no_dump():
    keys = {"frame": object(), "properties": ["a"]}
    assert "frame" not in WRITE.config.parse(keys).model_dump(mode="json")
    assert "frame" not in WRITE.config.model_json_schema()["properties"]
    assert "frame" not in [p.name for p in command_for(replace(WRITE, argument=None)).params]
    with pytest.raises(UsageError, match="only in Python"):
        WRITE.config.parse(keys, camel=True)
