"""Turning the feature keys of `classify` and `to_pyg` into a read request and a task spec."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpart_neo4j.operations.config.features import FeatureKeys, InputKeys
from gpart_neo4j.operations.core.requests import subgraph_request
from gpart_neo4j.stores.request import Request, TargetSelection

if TYPE_CHECKING:
    from gpart_neo4j.learning.spec import TaskSpec


def feature_request(keys: FeatureKeys, *others: str | None, unread: Sequence[str] = ()) -> Request:
    """Ask for the subgraph with its target, split and features, and the properties `others`.

    Where no features are named, every property is read except those in `unread`.
    """
    on_relationships = _relationship_properties(keys)
    named, time = _named(keys, keys.feature_properties), _time_property(keys)
    excluded = tuple(name for name in keys.exclude_properties or () if name != time)
    dating = (time,) if time else ()
    target = keys.target_property
    properties = (target, keys.split_property, time, *others, *(named or ()))
    return replace(
        subgraph_request(keys, *properties, with_types=True),
        all_properties_except=(*unread, *excluded) if named is None else None,
        excluded_properties=excluded,
        relationship_properties=tuple(on_relationships or ()),
        optional_relationship_properties=None if on_relationships is None else dating,
        targets=TargetSelection(
            tuple(keys.target_node_labels or ()), target or "", tuple(keys.missing_values or ())
        ),
    )


def task_spec(keys: FeatureKeys, seed: int, *reserved: str | None) -> "TaskSpec":
    """What to learn, and from what. The `reserved` properties are never features."""
    from gpart_neo4j.learning.spec import TaskSpec

    return TaskSpec(
        target_property=keys.target_property or "",
        split_property=keys.split_property,
        feature_properties=_named(keys, keys.feature_properties),
        relationship_properties=_relationship_properties(keys),
        reserved=[*filter(None, reserved), *(keys.exclude_properties or ())],
        missing_values=keys.missing_values and list(keys.missing_values),
        text_model=keys.text_model,
        seed=seed,
        key_property=keys.key_property,
        time_property=_time_property(keys),
        target_node_labels=list(keys.target_node_labels or ()),
        relationship_types=list(keys.relationship_types or ()),
    )


def excluded(keys: FeatureKeys) -> list[tuple[str, str]]:
    """The excluded properties, each with the reason that a result gives."""
    return [(name, "this property was excluded") for name in keys.exclude_properties or ()]


def _relationship_properties(keys: FeatureKeys) -> list[str] | None:
    return _named(keys, keys.relationship_properties) if isinstance(keys, InputKeys) else []


def _time_property(keys: FeatureKeys) -> str | None:
    return keys.time_property if isinstance(keys, InputKeys) else None


def _named(keys: FeatureKeys, names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [name for name in dict.fromkeys(names) if name not in (keys.exclude_properties or ())]
