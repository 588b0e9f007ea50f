"""Notices properties that have become rare or unreadable, for any model that encodes them."""

from collections.abc import Sequence
from dataclasses import replace

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoders.numbers import Numbers, Series, Times, Vectors
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.graph import columns
from gpart_neo4j.learning.requirements import checks
from gpart_neo4j.learning.requirements.checks import EncodedGraph, Input, Requirement


def measure(encoding: FeatureEncoding, graph: LocalGraph, x: Features) -> list[Requirement]:
    """Collective. How complete each property is, to store for `check`. `x` encodes `graph`."""
    return checks.coverage_of(_all_nodes(encoding, graph, x), checks.inputs_of(encoding, ()))


def check(
    encoding: FeatureEncoding,
    coverage: Sequence[Requirement],
    graph: LocalGraph,
    x: Features,
    trained_by: str,
) -> dict[str, str]:
    """Collective. Entries for `left_out`, for a model with no score to judge a loss by.

    It refuses a property that is as good as gone. `coverage` is from `measure`, and `trained_by`
    names the operation to run again.
    """
    encoded = _all_nodes(encoding, graph, x)
    gone = [
        one
        for one, count, is_gone in checks.partly_missing(encoded, coverage)
        if is_gone and count >= checks.MIN_NODES
    ]
    if gone:
        raise refusal(gone, trained_by)
    return gaps(encoded, coverage)


def gaps(encoded: EncodedGraph, coverage: Sequence[Requirement]) -> dict[str, str]:
    """Collective. Entries for `left_out`: the properties that more nodes lack than in training."""
    return unreadable(encoded.encoding, encoded.graph, encoded.x) | {
        one.name: f"the model relies on it, but {count:,} nodes were answered without it"
        for one, count, _ in checks.partly_missing(encoded, coverage)
    }


def unreadable(encoding: FeatureEncoding, graph: LocalGraph, x: Features) -> dict[str, str]:
    """Collective. Entries for `left_out`: stray values among numbers, lists of numbers or times."""
    examples = {}
    for name, encoders in encoding.properties.items():
        column = graph.properties.get(name)
        is_numeric = any(isinstance(own, Numbers | Vectors | Series | Times) for own in encoders)
        if is_numeric and column is not None and column.dtype == object:
            blank = column[encoding.fingerprints(x, name) == 0]
            if len(stray := blank[columns.present(blank)]):
                examples[name] = min(map(columns.describe, stray))
    pairs = sorted(pair for own in graph.comm.all_gather(examples) for pair in own.items())
    return {
        f"some nodes' {name!r}": (
            f"values such as {example} cannot be read like the others, and count as missing"
        )
        for name, example in reversed(pairs)
    }


def refusal(gone: Sequence[Input], trained_by: str) -> UsageError:
    """The error for a graph that lacks these inputs."""
    return UsageError(
        f"the model relies on inputs that are unreadable or gone: {' and '.join(map(str, gone))}. "
        f"Restore or select what is missing, or run {trained_by} again."
    )


def _all_nodes(encoding: FeatureEncoding, graph: LocalGraph, x: Features) -> EncodedGraph:
    """A node's properties reach its neighbours' answers, so every node counts."""
    return EncodedGraph(replace(graph, targets=None), encoding, x, ())
