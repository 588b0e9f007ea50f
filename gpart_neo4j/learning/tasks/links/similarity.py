"""Evidence from node properties: short vectors, and what they say of a link."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking
from gpart_neo4j.graph import LABEL_COLUMN, Integers, Matrix
from gpart_neo4j.learning.requirements import checks, completeness
from gpart_neo4j.learning.requirements.checks import Requirement
from gpart_neo4j.learning.screening import screen
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph
from gpart_neo4j.learning.tasks.links.schema import Schema
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.runtime import progress

_COMPONENTS = 64
_SAMPLE_NODES = 10_000
_RIDGE = 1.0
_TRAINED_BY = "predict-links with `replace_model`"
_LEAF_SIZE, _TREES, _NEAREST = 1024, 2, 4


@dataclass(frozen=True)
class PropertyVectors:
    """The principal components of the encoded properties, at unit length."""

    masking: Masking
    encoding: FeatureEncoding
    coverage: Sequence[Requirement]
    """How complete each property was in training."""
    basis: Matrix
    center: Matrix

    @classmethod
    def fit(
        cls, nodes: LocalGraph, spec: LinkSpec, device: torch.device
    ) -> tuple["PropertyVectors | None", Matrix | None, screen.Reasons]:
        """`None` if no property is of use. Also returns the nodes' vectors and what is left out."""
        task = TaskSpec("", None, spec.feature_properties, [*spec.reserved, LABEL_COLUMN])
        sets = task.split(nodes)
        screened = screen.screen(nodes, task, sets)
        nodes = screened.masking(nodes)
        encoding, left_out = screen.fit_encoding(nodes, screened, sets, spec.text_model)
        if not encoding.properties:
            return None, None, left_out
        x = encoding(nodes, str(device))
        sample = x[:: nodes.num_nodes // _SAMPLE_NODES + 1]
        axes = randomized_svd(sample, min(_COMPONENTS, *sample.shape), n_iter=3, random_state=0)[2]
        basis = np.ascontiguousarray(axes.T, np.float32)
        coverage = completeness.measure(encoding, nodes, x)
        fitted = cls(screened.masking, encoding, coverage, basis, (sample @ basis).mean(0))
        return fitted, fitted._projected(x), left_out

    def __call__(self, nodes: LocalGraph, device: torch.device) -> tuple[Matrix, screen.Reasons]:
        """The nodes' vectors, and what they lack. Refuses if a property is as good as gone."""
        nodes = self.masking(nodes)
        missing = checks.missing_from(nodes, checks.inputs_of(self.encoding, ()))
        if gone := [one for one in missing if one.is_property]:
            raise completeness.refusal(gone, _TRAINED_BY)
        x = self.encoding(nodes, str(device))
        lacking = completeness.check(self.encoding, self.coverage, nodes, x, _TRAINED_BY)
        return self._projected(x), [*lacking.items()]

    def _projected(self, x: Features) -> Matrix:
        return np.asarray(normalize(x @ self.basis - self.center), np.float32)


class Similarity:
    """Compares nodes with each other, and with the neighbours that a node has or should have."""

    def __init__(self, x: Matrix, graph: Multigraph, relations: Integers, schema: Schema) -> None:
        self.x, self._graph = x, graph
        ends = np.flatnonzero(schema.ends(relations))
        self.nearest = np.hstack(
            [_nearest(x, ends, np.random.default_rng(i)) for i in range(_TREES)]
        )
        """(nodes, some): similar nodes, or -1."""
        is_read = np.isin(graph.groups.relation, relations)
        self._row = np.append(np.where(is_read, np.cumsum(is_read) - 1, -1), -1)
        entries = np.ones(graph.triples.size, np.float32), graph.triples.target, graph.group_starts
        members = sparse.csr_array(entries, (graph.groups.size, len(x)))[np.flatnonzero(is_read)]
        profiles = normalize(np.vstack([members @ x, np.zeros_like(x[:1])]), copy=False)
        self._profiles: Matrix = profiles
        self._maps = np.zeros((graph.num_relations, x.shape[1], x.shape[1]), np.float32)
        groups = graph.groups.take(is_read)
        for relation in relations:
            rows = np.flatnonzero(groups.relation == relation)
            own = x[groups.source[rows]]
            gram = own.T @ own + _RIDGE * np.eye(x.shape[1])
            self._maps[relation] = np.linalg.solve(gram, own.T @ profiles[rows])

    def profile(self, node: Integers, relation: Integers) -> Matrix:
        """The direction of the mean of each node's targets. Zeros if it has none."""
        return np.asarray(self._profiles[self._row[self._graph.group(node, relation)]])

    def expected(self, node: Integers, relation: Integers) -> Matrix:
        """The profile that the node's own properties suggest, by ridge regression."""
        return np.asarray((self.x[node, None] @ self._maps[relation])[:, 0])


def _nearest(x: Matrix, among: Integers, rng: np.random.Generator) -> Integers:
    """The nearest others of the nodes `among`, within their leaves of a random projection tree."""
    nearest, pending = np.full((len(x), _NEAREST), -1), [among]
    while pending:
        progress.pulse()
        own = x[nodes := pending.pop()]
        if len(nodes) > _LEAF_SIZE:
            # The direction depends on no node, so that a new one hardly changes the leaves.
            height = own @ rng.standard_normal(own.shape[1:], np.float32)
            pending += np.array_split(nodes[np.argsort(height, kind="stable")], 2)
            continue
        cosine = own @ own.T
        np.fill_diagonal(cosine, -np.inf)
        best = segments.best_columns(cosine, _NEAREST)
        nearest[nodes] = np.where(best >= 0, nodes[best], -1)
    return nearest
