"""The node labels that a graph has lost or gained since an embedding was fitted to it."""

from collections.abc import Collection, Sequence

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.learning.requirements.checks import LABEL, Input, Requirement
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.spec import TaskSpec


def lost_labels(
    missing: Sequence[Input], coverage: Sequence[Requirement], main: Collection[str]
) -> list[Input]:
    """Those among `missing` that are `main` ones, or by whose nodes a property was measured."""
    needed = {*main, *(usual.inputs[0].label for usual in coverage)}
    return [one for one in missing if one.kind == LABEL and one.name in needed]


def new_labels(graph: LocalGraph, spec: TaskSpec, encoding: FeatureEncoding) -> Reasons:
    """The labels that tell some nodes from others, and that the model does not read."""
    known = {*encoding.node_labels, *spec.target_node_labels}
    return [
        (name, "the model does not know this node label. Fit it again to use the label")
        for name, has in graph.distinguishing_labels().items()
        if name not in known and graph.any(has)
    ]
