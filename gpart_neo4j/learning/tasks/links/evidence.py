"""Retrieves a bounded number of candidates for each query, and gathers the evidence for each.

A *query* is a source and a relation. Its candidates are the ends of its best paths, the best of
the relation's commonest targets, and the nodes that its properties suggest.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from gpart_neo4j.graph import Integers, Matrix, hashing
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.direction import MAX_ONE_WAY_RECIPROCITY
from gpart_neo4j.learning.tasks.links.effort import Effort
from gpart_neo4j.learning.tasks.links.factorization import Factorization
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph
from gpart_neo4j.learning.tasks.links.path_evidence import Features, PathEvidence
from gpart_neo4j.learning.tasks.links.rules import Rules
from gpart_neo4j.learning.tasks.links.schema import Schema
from gpart_neo4j.learning.tasks.links.similarity import Similarity
from gpart_neo4j.learning.tasks.links.walks import Walker
from gpart_neo4j.runtime import progress

COLUMNS = {
    "popularity": ("targetCount", "targetDegree", "isNewTarget"),
    "paths": (
        *("anyRule", "bestRule", "bestRuleGap", "directRule", "reverse", "directPaths"),
        *("twoStepPaths", "twoStepWeight", "twoStepRules", "twoStepShare"),
        *("threeStepPaths", "threeStepWeight", "threeStepRules", "threeStepShare"),
    ),
    "factorization": ("logChance", "chance", "scoreGap", "score", "backwardScore", "hasVectors"),
    "properties": ("expectedCosine", "cosine", "sourceProfile", "targetProfile", "votes"),
    "query": ("sourceCount", "sourceDegree", "isNewSource", "usualSourceCount", "usualTargetCount"),
}
"""The names of the features, by their source. The first of each ranks for that source alone."""
FEATURES = [name for names in COLUMNS.values() for name in names]

_BATCH, _CHUNK = 128, 32_768
_POOL_ROWS = 512
_PLAIN_POOL = 8
"""Popularity alone looks at this many nodes for each candidate, since some are linked already."""
_MAX_THREADS = 8
_TARGETS_PER_SIMILAR = 3


class Retrieved(NamedTuple):
    """The candidates of some queries. Each array has a row for each query."""

    rows: slice
    """Which of the queries these are."""
    target: Integers
    """(queries, candidates), padded with -1."""
    features: Matrix
    """(queries, candidates, FEATURES)"""
    body: Integers
    via: Integers
    """Each candidate's best path, as in `Paths`. A body of 0 means none."""


class _Pooled(NamedTuple):
    """What comparing some queries with their relations' pools gave."""

    target: Integers
    best: Matrix
    log_total: Matrix
    """The highest score of the factorisation, and the logarithm of its softmax's denominator."""


@dataclass
class Evidence:
    """A model's sources of evidence, applied to one graph."""

    graph: Multigraph
    keys: Integers
    schema: Schema
    walker: Walker
    rules: Rules
    factorization: Factorization | None
    similarity: Similarity | None
    effort: Effort

    def __post_init__(self) -> None:
        if self.factorization:
            self._vectors, self._has_vector = self.factorization.vectors(self.keys, self.graph)
        self._is_one_way = self.graph.reciprocity < MAX_ONE_WAY_RECIPROCITY
        self._pools: dict[int, Integers] = {}

    def map[R](
        self, title: str, source: Integers, relation: Integers, use: Callable[[Retrieved], R]
    ) -> list[R]:
        """`use` each batch of the queries, in threads. Sorting them by source saves walks."""
        results = []
        executor = ThreadPoolExecutor(min(_MAX_THREADS, torch.get_num_threads()))

        def work(chunk: int, pooled: _Pooled, start: int) -> R:
            rows = slice(start, min(start + _BATCH, len(source)))
            own = _Pooled(*(part[start - chunk :][:_BATCH] for part in pooled))  # type: ignore[arg-type]
            return use(self._retrieved(rows, source[rows], relation[rows], own))

        try:
            with progress.stage(title, -(-len(source) // _BATCH)) as advance:
                for chunk in range(0, len(source), _CHUNK):
                    pooled = self._pooled(source[chunk:][:_CHUNK], relation[chunk:][:_CHUNK])
                    starts = range(chunk, chunk + len(pooled.target), _BATCH)
                    for result in executor.map(partial(work, chunk, pooled), starts):
                        results.append(result)
                        advance(1)
        finally:
            executor.shutdown(cancel_futures=True)
        return results

    def _pool(self, relation: int) -> Integers:
        """The relation's commonest targets, in that order."""
        if relation not in self._pools:
            ends = np.flatnonzero(self.schema.ends(relation))
            has_vectors = bool(self.factorization or self.similarity)
            size = max(self.effort.pool * has_vectors, _PLAIN_POOL * self.effort.retrieved)
            score = self.graph.popularity(relation)[ends] - 1 / (2 + self.graph.degree[ends])
            order = np.lexsort((hashing.mix(self.keys[ends]), -score))
            self._pools[relation] = ends[order[:size]]
        return self._pools[relation]

    def _pooled(self, source: Integers, relation: Integers) -> _Pooled:
        """Compares the queries with their pools, by relation, so that each is one product."""
        size = self.graph.num_nodes
        distinct, back = np.unique(relation * size + source, return_inverse=True)
        pieces = []
        for own in np.split(distinct, segments.run_starts(distinct // size)[1:]):
            for block in np.array_split(own, len(own) // _POOL_ROWS + 1):
                progress.pulse()
                pieces.append(self._best_of_pool(block % size, block // size))
        return _Pooled(*(np.concatenate(own)[back] for own in zip(*pieces, strict=True)))

    def _best_of_pool(self, source: Integers, relation: Integers) -> _Pooled:
        pool, count = self._pool(int(relation[0])), self.effort.retrieved
        known, owner = self.graph.targets(source, relation)
        known, owner = np.r_[known, source], np.r_[owner, np.arange(len(source))]
        order = np.argsort(pool)
        barred = np.zeros((len(source), len(pool) + 1), np.float32)
        barred[owner, np.append(order, -1)[segments.find(pool[order], known)]] = -np.inf
        barred = barred[:, :-1]
        if self.schema.num_kinds > 1:
            _, first, kind = np.unique(self.schema.kind[source], True, True)
            barred[~self.schema.joins(source[first, None], relation[:1], pool)[kind]] = -np.inf
        # The pool is in order of popularity, which therefore breaks ties.
        popular = count // 4 if self.factorization else count
        chosen = [segments.best_columns(barred[:, : _PLAIN_POOL * count], popular)]
        best = log_total = np.zeros((len(source), 1), np.float32)
        if self.factorization:
            score = (
                self.factorization.queries(self._vectors[source], relation) @ self._vectors[pool].T
            )
            score += barred
            chosen.append(segments.best_columns(score, count))
            best = score.max(1, keepdims=True, initial=-20)
            log_total = best + np.log(np.exp(score - best).sum(1, keepdims=True).clip(1))
        if similar := self.similarity:
            taste = similar.profile(source, relation) + similar.expected(source, relation)
            chosen.append(segments.best_columns(taste @ similar.x[pool].T + barred, count // 4))
        return _Pooled(np.append(pool, -1)[np.hstack(chosen)], best, log_total)

    def _retrieved(
        self, rows: slice, source: Integers, relation: Integers, pooled: _Pooled
    ) -> Retrieved:
        reached = PathEvidence(self.walker, self.rules, source, relation, self.graph.num_nodes)
        node, wanted = source[:, None], relation[:, None]
        suggested = self._suggested(source, relation)
        ends = reached.best_ends(self.effort.retrieved, self.schema)
        target = np.sort(np.hstack([pooled.target, ends, suggested]))
        is_free = (np.diff(target, prepend=-1) > 0) & self.schema.joins(node, wanted, target)
        is_free &= (target != node) & ~self.graph.has(node, wanted, target)
        is_reverse = self.graph.has(node, self.graph.inverse[wanted], target)
        is_free &= ~(is_reverse & self._is_one_way[wanted])
        order = np.argsort(~is_free, kind="stable")[:, : max(1, is_free.sum(1).max())]
        target = np.take_along_axis(np.where(is_free, target, -1), order, 1)

        found, body, via = reached.features(target)
        found["reverse"] = np.take_along_axis(is_reverse, order, 1) * self.graph.reciprocity[wanted]
        found |= self._counts(node, wanted, target)
        found |= self._scores(source, relation, target, pooled)
        found |= self._cosines(source, relation, target, suggested)
        features = np.zeros((len(FEATURES), *target.shape), np.float32)
        for name, values in found.items():
            features[FEATURES.index(name)] = values
        return Retrieved(rows, target, np.ascontiguousarray(features.transpose(1, 2, 0)), body, via)

    def _suggested(self, source: Integers, relation: Integers) -> Integers:
        """The nodes that are like each source, and some of their targets."""
        if not self.similarity:
            return np.empty((len(source), 0), np.int64)
        like = self.similarity.nearest[source]
        ends, owner = self.graph.targets(
            like.ravel(), relation.repeat(like.shape[1]), _TARGETS_PER_SIMILAR
        )
        theirs = np.full((like.size, _TARGETS_PER_SIMILAR), -1)
        theirs[owner, segments.rank_in_run(owner)] = ends
        return np.hstack([like, theirs.reshape(len(source), -1)])

    def _counts(self, source: Integers, relation: Integers, target: Integers) -> Features:
        graph, inverse = self.graph, self.graph.inverse[relation]
        outgoing, incoming = graph.count(source, relation), graph.count(target, inverse)
        return {
            "targetCount": np.log1p(incoming),
            "targetDegree": np.log1p(graph.degree[target]),
            "isNewTarget": incoming == 0,
            "sourceCount": np.log1p(outgoing),
            "sourceDegree": np.log1p(graph.degree[source]),
            "isNewSource": outgoing == 0,
            "usualSourceCount": np.log(self.rules.usual_count[relation]),
            "usualTargetCount": np.log(self.rules.usual_count[inverse]),
        }

    def _scores(
        self, source: Integers, relation: Integers, target: Integers, pooled: _Pooled
    ) -> Features:
        if not (model := self.factorization):
            return {}
        own = self._vectors[source]
        both = model.queries(own, relation), model.queries(own, self.graph.inverse[relation], True)
        score, backward = (self._vectors[target] @ np.stack(both, 2)).transpose(2, 0, 1)
        top = np.where(target >= 0, score, -np.inf).max(1, keepdims=True)
        log_chance = score - np.logaddexp(pooled.log_total, top)
        found = {
            "logChance": log_chance.clip(-20, 0),
            "chance": np.exp(log_chance.clip(max=0) / 2),
            "scoreGap": (score - np.maximum(pooled.best, top)).clip(-4, 0),
            "score": score,
            "backwardScore": backward,
            "hasVectors": 1,
        }
        has_vectors = self._has_vector[source, None] & self._has_vector[target]
        return {name: values * has_vectors for name, values in found.items()}

    def _cosines(
        self, source: Integers, relation: Integers, target: Integers, suggested: Integers
    ) -> Features:
        if not (similar := self.similarity):
            return {}
        own = similar.x[source]
        sides = similar.expected(source, relation), own, similar.profile(source, relation)
        cosines = (similar.x[target] @ np.stack(sides, 2)).transpose(2, 0, 1)
        theirs = similar.profile(target, self.graph.inverse[relation, None])
        return dict(zip(("expectedCosine", "cosine", "sourceProfile"), cosines, strict=True)) | {
            "targetProfile": (theirs @ own[:, :, None])[..., 0],
            "votes": (target[:, :, None] == suggested[:, None]).sum(2),
        }
