"""Rules like "born in, then part of: so citizen of", as in AnyBURL (Meilicke et al. 2019)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Integers, Matrix, hashing
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph
from gpart_neo4j.learning.tasks.links.walks import Walker
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import Deadline

_BATCH = 128
_MIN_SUPPORT = 2
_UNSEEN_FAILURES = 5
_MAX_TABLE = 30_000_000
_MANY_RELATIONS = 16
"""With fewer there are few rules, and a share of the paths is enough to count them."""


@dataclass(frozen=True)
class Rules:
    """How often a relation also joins a path's ends, given that its source has that relation."""

    bodies: Integers
    """The sequences of relations that some rule has, ascending, as in `Paths.body`."""
    head: Integers
    body: Integers
    confidence: Matrix
    """For each rule: the relation that it predicts, a position in `bodies`, and its confidence."""
    usual_count: Floats
    """`Multigraph.usual_count` in training. It tells a ranker the kind of relation, so it must
    stay the same when the graph grows."""

    @classmethod
    def fit(
        cls, graph: Multigraph, walker: Walker, heads: Integers, budget: int, deadline: Deadline
    ) -> "Rules":
        """Count on the paths of a sample of sources, until there are `budget` of them."""
        size, groups = graph.num_nodes, graph.groups.take(np.isin(graph.groups.relation, heads))
        has = sparse.csr_array(
            (np.ones(groups.size), (groups.relation, groups.source)), (graph.num_relations, size)
        )
        # Each relation's sources take turns, so that rare relations get rules too.
        groups = groups.take(np.lexsort((hashing.mix(groups.source), groups.relation)))
        turns = groups.source[np.argsort(segments.rank_in_run(groups.relation), kind="stable")]
        sources = turns[np.sort(np.unique(turns, return_index=True)[1])]
        budget = budget * min(graph.num_relations, _MANY_RELATIONS) // _MANY_RELATIONS
        tried, held, spent = [], [], 0.0
        with progress.stage("Counting paths"):
            for batch in np.array_split(sources, len(sources) // _BATCH + 1):
                paths = walker(batch)
                code, count = np.unique(paths.body * _BATCH + paths.origin, return_counts=True)
                tried.append((batch[code % _BATCH], code // _BATCH, count))
                # The one-step paths between the same ends are the relations that hold there.
                pair = paths.origin * size + paths.end
                direct = np.flatnonzero(walker.length(paths.body) == 1)
                start, stop = (np.searchsorted(pair, pair[direct], at) for at in ("left", "right"))
                rows, owner = segments.ranges(start, stop - start)
                rows, direct = rows[rows != direct[owner]], direct[owner][rows != direct[owner]]
                held.append((paths.body[direct] - 1, paths.body[rows]))
                spent += len(pair)
                progress.pulse()
                if spent > budget or deadline.is_late():
                    break
        head, body = map(np.concatenate, zip(*held, strict=True))
        head, body = head[np.isin(head, heads)], body[np.isin(head, heads)]
        bodies, total = np.unique(body, return_counts=True)
        commonest = np.argsort(-total, kind="stable")[: _MAX_TABLE // graph.num_relations]
        bodies = np.sort(bodies[commonest])

        def table(row: Integers, body: Integers, count: Integers, rows: int) -> sparse.csr_array:
            column = segments.find(bodies, body)
            entries = count[column >= 0], (row[column >= 0], column[column >= 0])
            return sparse.csr_array(entries, (rows, len(bodies)))

        support = table(head, body, np.ones_like(head), graph.num_relations).toarray()
        source, body, count = map(np.concatenate, zip(*tried, strict=True))
        trials = (has @ table(source, body, count, size)).toarray()
        head, body = np.nonzero(support >= _MIN_SUPPORT)
        confidence = support[head, body] / (trials[head, body] + _UNSEEN_FAILURES)
        return cls(bodies, head, body, confidence.astype(np.float32), graph.usual_count)

    def find(self, bodies: Integers) -> Integers:
        """Positions in `bodies`, or -1."""
        return segments.find(self.bodies, bodies)

    def confidence_of(self, head: Integers, position: Integers) -> Matrix:
        """0 where there is no such rule."""
        return self._table[head, position]

    @cached_property
    def _table(self) -> Matrix:
        table = np.zeros((len(self.usual_count), len(self.bodies) + 1), np.float32)
        table[self.head, self.body] = self.confidence
        return table
