"""Trains a link predictor, and scores it on held-out relationships."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gpart_neo4j.graph import Graph, Integers, Mask, Matrix, hashing
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.tasks.links import blend, calibration, segments, targets
from gpart_neo4j.learning.tasks.links.calibration import Calibration
from gpart_neo4j.learning.tasks.links.effort import EFFORTS
from gpart_neo4j.learning.tasks.links.evidence import Evidence, Retrieved
from gpart_neo4j.learning.tasks.links.factorization import Factorizer
from gpart_neo4j.learning.tasks.links.fingerprint import Fingerprint
from gpart_neo4j.learning.tasks.links.held_out import HeldOut, Judged, summary
from gpart_neo4j.learning.tasks.links.metrics import Ranks
from gpart_neo4j.learning.tasks.links.model import LinkModel
from gpart_neo4j.learning.tasks.links.multigraph import KeyedGraph, Multigraph, used_types
from gpart_neo4j.learning.tasks.links.ranker import Ranker, mean_score
from gpart_neo4j.learning.tasks.links.rules import Rules
from gpart_neo4j.learning.tasks.links.schema import Schema
from gpart_neo4j.learning.tasks.links.similarity import PropertyVectors, Similarity
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.learning.tasks.links.splits import split
from gpart_neo4j.learning.tasks.links.walks import Walker
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import NEVER, Deadline

_MAX_GIVEN_QUERIES = 100_000
_MIN_QUERIES, _SECONDS_PER_QUERY = 500, 0.002
_CALIBRATED_CANDIDATES = 16


@dataclass(frozen=True)
class FitResult:
    model: LinkModel
    metrics: dict[str, dict[str, Any]]
    """For validation and test: how many `relationships` were scored, `mrr`, `hitsAt1`, `hitsAt3`
    and `hitsAt10`, and the last four again under `popularity`."""
    candidates: list[Candidate]
    """Each source of evidence, with the validation MRR that it has alone."""
    relationship_types: list[str]
    """The types that serve as evidence."""
    left_out: Reasons


def fit(
    graph: Graph, spec: LinkSpec, device: torch.device, deadline: Deadline = NEVER
) -> FitResult:
    """`graph` needs its types, labels and key digests, and the split among its properties.

    The test relationships have no part in any choice, or in a score's inputs. Once they are scored,
    they join the others to calibrate the probabilities and to finish the vectors.
    """
    effort, types, size = EFFORTS[spec.quality], used_types(graph), graph.num_nodes
    keyed = KeyedGraph.of(graph, types)
    undirected = targets.undirected(keyed, types, spec)
    is_target = targets.to_predict(keyed, types, undirected, spec)
    whole = Multigraph(size, keyed.triples, undirected)
    sets = split(keyed, whole, is_target, targets.given_split(graph, spec), spec.seed)
    train = Multigraph(size, sets.train, undirected)
    left_out = [*sets.left_out, *targets.unused(graph)]
    heads = segments.distinct(keyed.triples.relation[is_target])
    relations = np.union1d(heads, train.inverse[heads])
    schema = Schema(keyed.nodes, train, spec)

    with progress.share(0.03), progress.stage("Encoding features"):
        properties, x, unused = PropertyVectors.fit(keyed.nodes, spec, device)
        similarity = None if x is None else Similarity(x, train, relations, schema)
    with progress.share(0.05):
        walker = Walker(train, keyed.keys, effort)
        rules = Rules.fit(train, walker, relations, effort.rule_paths, deadline.share(0.1))
    factorizer, history = None, []
    with progress.share(0.6):
        if Factorizer.is_affordable(train, effort):
            factorizer = Factorizer(train, effort, spec.seed, device)
            history = factorizer.train(sets.validation, deadline.share(0.4))
        else:
            reason = f"the graph is too large for it at `quality` {spec.quality}"
            left_out.append(("factorization", reason))
    vectors = factorizer.result(keyed.keys, train) if factorizer else None
    evidence = Evidence(train, keyed.keys, schema, walker, rules, vectors, similarity, effort)

    # With few types there is less to weigh and to calibrate.
    queries = min(effort.queries, effort.queries * (1 + len(heads)) // 4)
    limit = _affordable(queries, deadline) // 2
    validation = HeldOut(sets.validation.take(slice(limit)), evidence, whole)
    with progress.share(0.08):
        batches = validation.map("Gathering evidence", lambda batch: batch)
    with progress.share(0.07):
        known = Multigraph(size, sets.validation, undirected)
        rankers, scores = blend.cross_fitted(batches, known, spec.seed, device)
    scored = Multigraph(size, sets.validation.take(~sets.is_restated), undirected)
    ranks = [*map(Judged.ranks, batches, scores)]
    metrics = {"validation": _report(validation, ranks, scored.has(*validation.links))}
    candidates = blend.candidates(batches, rankers, validation, history)
    del batches
    if sets.test.size:
        limit = _affordable(_MAX_GIVEN_QUERIES if spec.split_property else queries, deadline) // 2
        if spec.split_property and limit < sets.test.size:
            reason = f"a random {limit:,} of the {sets.test.size:,} are scored, to save time"
            left_out.append(("some test relationships", reason))
        test = HeldOut(sets.test.take(slice(limit)), evidence, whole)
        with progress.share(0.09):
            ranks = test.map(
                "Scoring the test links",
                lambda own: own.ranks(mean_score(rankers, own.features, own.links.relation)),
            )
        metrics["test"] = _report(test, ranks)
    with progress.share(0.05):
        calibrated = _calibrated(evidence, rankers, heads, whole, _affordable(queries, deadline))
    if factorizer:
        factorizer.absorb(whole.triples.take(~train.has(*whole.triples)), deadline.share(0.1))
        vectors = factorizer.result(keyed.keys, whole)
    model = LinkModel(
        spec=spec,
        effort=effort,
        types=types,
        target_types=[types[head // 2] for head in heads],
        undirected_types=[types[own] for own in np.flatnonzero(undirected)],
        rules=rules,
        factorization=vectors,
        property_vectors=properties,
        rankers=rankers,
        calibration=calibrated,
        fingerprint=Fingerprint.of(whole, keyed.keys),
    )
    return FitResult(model, metrics, candidates, types, left_out + unused)


def _affordable(queries: int, deadline: Deadline) -> int:
    """As many of the queries as take a tenth of the time that is left."""
    return int(min(queries, max(_MIN_QUERIES, deadline.seconds_left / 10 / _SECONDS_PER_QUERY)))


def _report(
    held_out: HeldOut, ranks: list[Ranks], rows: Mask | slice = slice(None)
) -> dict[str, Any]:
    count = {"relationships": held_out.links.take(rows).size // 2}
    return count | summary(ranks, rows) | {"popularity": summary([held_out.popular], rows)}


def _calibrated(
    evidence: Evidence, rankers: Sequence[Ranker], heads: Integers, whole: Multigraph, limit: int
) -> Calibration:
    """Predict for a sample of sources, as for an answer, and see which links were held out."""
    source, relation, share = evidence.schema.queries(
        np.flatnonzero(evidence.schema.sources), heads
    )
    rows = np.argsort(hashing.mix(evidence.keys[source]), kind="stable")[:limit]
    source, relation, share = source[rows], relation[rows], share[rows]

    def examples(batch: Retrieved) -> tuple[Matrix, Mask]:
        score = mean_score(rankers, batch.features, relation[batch.rows])
        score = np.where(batch.target >= 0, score, -np.inf)
        columns = segments.best_columns(score, _CALIBRATED_CANDIDATES)
        target = np.take_along_axis(batch.target, columns, 1)
        is_missing = whole.has(source[batch.rows, None], relation[batch.rows, None], target)
        x = calibration.inputs(batch, score, columns, share[batch.rows])
        return x[columns >= 0], is_missing[columns >= 0]

    found = evidence.map("Calibrating", source, relation, examples)
    return Calibration.fit(*map(np.concatenate, zip(*found, strict=True)))
