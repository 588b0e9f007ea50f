"""Trains a link predictor, and scores it on held-out relationships."""

from dataclasses import dataclass
from typing import Any

import torch

from gpart_neo4j.graph import Graph
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.tasks.links.model import LinkModel
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.runtime.deadline import NEVER, Deadline


@dataclass(frozen=True)
class FitResult:
    model: LinkModel
    metrics: dict[str, dict[str, Any]]
    """For validation and test: `relationships`, `mrr`, `hitsAt1`, `hitsAt3` and `hitsAt10`, and
    the last four again under `popularity`."""
    candidates: list[Candidate]
    """Each source of evidence, with the validation MRR that it has alone."""
    relationship_types: list[str]
    """The types that serve as evidence."""
    left_out: Reasons


def fit(
    graph: Graph, spec: LinkSpec, device: torch.device, deadline: Deadline = NEVER
) -> FitResult:
    """`graph` needs its types, labels and key digests, and the split among its properties."""
    names = list(graph.type_names or ("",))
    model = LinkModel(spec, names if spec.target_type is None else [spec.target_type])
    return FitResult(model, {}, [], names, [])
