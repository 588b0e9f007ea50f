"""A trained link predictor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Graph, Integers, Mask, SelectedGraph
from gpart_neo4j.learning.screening.reasons import Reasons, relationships_of
from gpart_neo4j.learning.tasks.links import calibration, segments
from gpart_neo4j.learning.tasks.links.direction import MAX_ONE_WAY_RECIPROCITY
from gpart_neo4j.learning.tasks.links.effort import Effort
from gpart_neo4j.learning.tasks.links.evidence import Evidence, Retrieved
from gpart_neo4j.learning.tasks.links.factorization import Factorization
from gpart_neo4j.learning.tasks.links.fingerprint import Fingerprint
from gpart_neo4j.learning.tasks.links.links import Links
from gpart_neo4j.learning.tasks.links.multigraph import KeyedGraph, Multigraph, Triples, used_types
from gpart_neo4j.learning.tasks.links.ranker import Ranker, mean_score
from gpart_neo4j.learning.tasks.links.rules import Rules
from gpart_neo4j.learning.tasks.links.schema import Schema
from gpart_neo4j.learning.tasks.links.similarity import PropertyVectors, Similarity
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.learning.tasks.links.walks import Walker

_Rows = tuple[Integers, Integers, Floats, Integers, Integers]
"""Each link's query, target and probability, and its path's body and via."""


@dataclass(frozen=True)
class LinkModel:
    spec: LinkSpec
    effort: Effort
    types: Sequence[str]
    """The types that it reads, in the order that numbers its relations."""
    target_types: Sequence[str]
    """The types that it predicts."""
    undirected_types: Sequence[str]
    rules: Rules
    factorization: Factorization | None
    property_vectors: PropertyVectors | None
    rankers: Sequence[Ranker]
    calibration: calibration.Calibration
    fingerprint: Fingerprint

    @property
    def properties(self) -> list[str]:
        """The node properties that it reads."""
        return list(self.property_vectors.encoding.properties) if self.property_vectors else []

    @property
    def text_models(self) -> set[str]:
        """The sentence-transformers models that it needs."""
        return self.property_vectors.encoding.text_models if self.property_vectors else set()

    def predict(
        self, graph: Graph, top_k: int, device: torch.device, sources: Mask | None = None
    ) -> Links:
        """The `top_k` likeliest missing links of each node, or of each of `sources`."""
        keyed = KeyedGraph.of(graph, self.types)
        evidence, lacking = self._evidence(keyed, top_k, device)
        is_source = evidence.schema.sources & (True if sources is None else sources[keyed.position])
        heads = 2 * np.flatnonzero(np.isin(self.types, self.target_types))
        source, relation, share = evidence.schema.queries(np.flatnonzero(is_source), heads)

        stored = _stored(graph, keyed, evidence.graph)

        def likeliest(rows: _Rows) -> _Rows:
            query, target, probability, *_ = rows
            order = np.lexsort((target, query, -probability, source[query]))
            order = order[segments.rank_in_run(source[query[order]]) < top_k]
            return tuple(column[order] for column in rows)  # type: ignore[return-value]

        def best_of(batch: Retrieved) -> _Rows:
            score = mean_score(self.rankers, batch.features, relation[batch.rows])
            is_wanted = (batch.target >= 0) & evidence.schema.targets[batch.target]
            if stored:
                is_wanted &= ~stored.has(
                    source[batch.rows, None], relation[batch.rows, None], batch.target
                )
            count = min(top_k, score.shape[1])
            columns = segments.best_columns(np.where(is_wanted, score, -np.inf), count)
            x = calibration.inputs(batch, score, columns, share[batch.rows])
            at = np.nonzero(columns >= 0)[0], columns[columns >= 0]
            query, probability = at[0] + batch.rows.start, self.calibration(x[columns >= 0])
            return likeliest((query, batch.target[at], probability, batch.body[at], batch.via[at]))

        none = np.empty(0, np.int64)
        found = [(none, none, np.empty(0), none, none)]
        found += evidence.map("Predicting links", source, relation, best_of)
        rows = likeliest(tuple(map(np.concatenate, zip(*found, strict=True))))  # type: ignore[arg-type]
        query, target, probability, body, via = rows
        steps, nodes = evidence.walker.spelled_out(body, via, target)
        position = np.append(keyed.position, -1).astype(np.int32)
        return Links(
            position[source[query]],
            position[target],
            (relation[query] // 2).astype(np.int32),
            probability,
            self.types,
            position[nodes],
            (steps // 2).astype(np.int32),
            _point_forward(keyed, evidence.graph, source[query], steps, nodes),
            [*self._changed_types(used_types(graph)), *lacking],
        )

    def _changed_types(self, now: Sequence[str]) -> Reasons:
        new, gone = sorted({*now} - {*self.types}), sorted({*self.types} - {*now})
        return [
            *((name, "the model was trained without this type") for name in new),
            *((name, "the model had this type, but it is gone") for name in gone),
        ]

    def _evidence(
        self, keyed: KeyedGraph, top_k: int, device: torch.device
    ) -> tuple[Evidence, Reasons]:
        graph = Multigraph(
            len(keyed.keys), keyed.triples, np.isin(self.types, self.undirected_types)
        )
        present = [self.types[own // 2] for own in segments.distinct(keyed.triples.relation)]
        if not set(present) & set(self.target_types):
            raise UsageError(
                f"the model predicts {relationships_of(self.target_types)}, and the graph has none."
            )
        self.fingerprint.require_match(graph, keyed.keys)
        effort = replace(self.effort, retrieved=max(self.effort.retrieved, top_k))
        schema, walker = Schema(keyed.nodes, graph, self.spec), Walker(graph, keyed.keys, effort)
        similarity, lacking = None, Reasons()
        if self.property_vectors:
            relations = np.flatnonzero(np.isin(self.types, self.target_types).repeat(2))
            x, lacking = self.property_vectors(keyed.nodes, device)
            similarity = Similarity(x, graph, relations, schema)
        evidence = Evidence(
            graph, keyed.keys, schema, walker, self.rules, self.factorization, similarity, effort
        )
        return evidence, lacking


def _stored(graph: Graph, keyed: KeyedGraph, seen: Multigraph) -> Multigraph | None:
    """The stored relationships that a query has selected from, under the query's one type.

    The query may turn them round, so they count both ways unless its own often go both ways.
    """
    if not (isinstance(graph, SelectedGraph) and graph.stored):
        return None
    number = np.argsort(keyed.position)
    source, target = number[graph.stored.source], number[graph.stored.target]
    is_one_way = seen.reciprocity[:1] < MAX_ONE_WAY_RECIPROCITY
    triples = Triples(source, np.zeros_like(source), target)
    return Multigraph(len(number), triples, is_one_way | (seen.inverse[:1] == 0))


def _point_forward(
    keyed: KeyedGraph, graph: Multigraph, source: Integers, steps: Integers, nodes: Integers
) -> Mask:
    """Which steps follow their relationship's stored direction, which undirected ones forget."""
    is_forward: Mask = steps % 2 == 0
    is_open = is_forward & (graph.inverse[steps] == steps)
    before = np.c_[source, nodes[:, :-1]]
    asked = graph.code(before[is_open], steps[is_open], nodes[is_open])
    is_forward[is_open] = segments.is_in(np.sort(graph.code(*keyed.triples)), asked)
    return is_forward
