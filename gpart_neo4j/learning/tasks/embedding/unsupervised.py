"""Describing nodes without labels: their features and position, and the means of those nearby."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.features.scaling import Scaling
from gpart_neo4j.graph import Matrix, columns
from gpart_neo4j.learning.data import GraphData
from gpart_neo4j.learning.inputs import spectral
from gpart_neo4j.learning.inputs.spectral import SpectralEmbedding
from gpart_neo4j.learning.requirements import checks, completeness, drift
from gpart_neo4j.learning.requirements.checks import Requirement
from gpart_neo4j.learning.screening import reasons, screen
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import is_split
from gpart_neo4j.learning.tasks.embedding.description import Description, sample_of
from gpart_neo4j.learning.tasks.embedding.node_labels import lost_labels, new_labels
from gpart_neo4j.learning.tasks.embedding.projection import Block, product
from gpart_neo4j.nn.relations import EdgeSchema, Relations
from gpart_neo4j.runtime import progress

_MIN_COMPONENTS, _MAX_COMPONENTS = 64, 512
_MIN_POSITION, _MAX_POSITION = 32, 256
_NODES_PER_EIGENVECTOR = 4
_MIN_DEVIATION = 1e-5
_MIN_LABEL_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class FeaturePropagation:
    """Averages features over a few hops, as SIGN does (Frasca et al. 2020), with no training."""

    spec: TaskSpec
    masking: Masking
    encoding: FeatureEncoding
    schema: EdgeSchema
    relationships: drift.Statistics
    """Those of the graph that it was fitted on."""
    coverage: Sequence[Requirement]
    """How complete each property was in that graph."""
    main_labels: Sequence[str]
    """The labels whose loss would move many vectors."""
    basis: Matrix
    """(features, components)"""
    degrees: Scaling
    position: SpectralEmbedding | None
    random_position: int
    """Where `position` would be too large to store, the width of a random vector in its place."""
    feature_weights: Sequence[float] = (1, 1, 1, 1)
    """The weight of the features after 0, 1, 2... rounds of averaging."""
    position_weights: Sequence[float] = (0.7, 0, 0.7)
    """Likewise for the position, which is itself a sum over the neighbours."""
    degree_weight: float = 0.25

    @classmethod
    def fit(
        cls, graph: LocalGraph, spec: TaskSpec, dimensions: int, places: bool, device: torch.device
    ) -> tuple["FeaturePropagation", Description]:
        """With `places`, a node's position in this graph is a part of its description."""
        with progress.stage("Encoding features"):
            splits = [] if spec.feature_properties is not None else _splits(graph)
            spec = replace(spec, reserved=[*spec.reserved, *splits])
            sets = spec.split(graph)
            screened = screen.screen(graph, spec, sets)
            graph = screened.masking(graph)
            encoding, left_out = screen.fit_encoding(graph, screened, sets, spec.text_model)
            schema = EdgeSchema.of(graph)
            data = _data(graph, encoding, schema, device)
        if not (data.x.shape[1] or data.num_edges):
            raise UsageError("the nodes have no usable property and no relationship to embed.")
        rows = sample_of(graph, graph.having(), spec.seed)
        count = int(np.clip(2 * dimensions, _MIN_COMPONENTS, _MAX_COMPONENTS))
        width = int(np.clip(dimensions, _MIN_POSITION, _MAX_POSITION))
        width = min(width, graph.num_nodes // _NODES_PER_EIGENVECTOR + 2)
        width *= places and data.num_edges > 0
        is_stored = width and graph.num_nodes <= spectral.MAX_NODES
        source = cls(
            spec=replace(spec, target_node_labels=list(graph.target_labels)),
            masking=screened.masking,
            encoding=encoding,
            schema=schema,
            relationships=drift.statistics_of(graph),
            coverage=completeness.measure(encoding, graph, data.x),
            main_labels=[
                name
                for name in encoding.node_labels
                if graph.labels[name].mean() >= _MIN_LABEL_SHARE
            ],
            basis=_basis(data.x[rows], count, spec.seed),
            degrees=Scaling.fit(data.relations.degree_features(by_relation=True)[rows]),
            position=SpectralEmbedding.fit(data, width, device) if is_stored else None,
            random_position=0 if is_stored else width,
        )
        left_out += [(name, reasons.SPLIT) for name in splits]
        left_out += completeness.unreadable(encoding, graph, data.x).items()
        return source, Description(graph, partial(source._blocks, data), left_out)

    @property
    def hops(self) -> int:
        """From how far away a change can reach a node's vector."""
        return max(len(self.feature_weights) - 1, len(self.position_weights))

    def describe(
        self, graph: LocalGraph, device: torch.device, named_types: Collection[str] = ()
    ) -> Description:
        """Describe the graph as it is now. Refuses if a property or a main label is gone."""
        graph = self.masking(self.spec.keyed(graph))
        now = drift.statistics_of(graph)
        new = [own for own in drift.new_types(now, self.relationships) if own not in named_types]
        graph = Masking(relationships=[*map(RelationshipPattern, new)])(graph)
        inputs = checks.inputs_of(self.encoding, self.schema.types)
        inputs += [checks.ALL_RELATIONSHIPS] if self.relationships else []
        missing = checks.missing_from(graph, inputs)
        gone = [one for one in missing if one.is_property or one == checks.ALL_RELATIONSHIPS]
        if gone := gone + lost_labels(missing, self.coverage, self.main_labels):
            raise completeness.refusal(gone, "embed")
        data = _data(graph, self.encoding, self.schema, device)
        left_out = [(one.name, f"the model had this {one.kind}, but it is gone") for one in missing]
        left_out += [(name, "the model did not meet this type. Run embed again") for name in new]
        left_out += new_labels(graph, self.spec, self.encoding)
        left_out += completeness.check(self.encoding, self.coverage, graph, data.x, "embed").items()
        left_out += self.position.check(data).items() if self.position else ()
        return Description(graph, partial(self._blocks, data), left_out)

    def _blocks(self, data: GraphData) -> Iterator[Block]:
        relations = data.relations
        adj = relations.weighted if self.schema.weight_unit else relations.undirected
        # Without the loops, a node of a bipartite graph would hear of one side at a time.
        mean = normalize(adj + sparse.eye_array(data.num_nodes, dtype=np.float32), "l1")
        yield Block(self.degrees(relations.degree_features(by_relation=True)), self.degree_weight)
        if self.basis.size:
            features = product(normalize(data.x), self.basis)
            yield from _averaged(features, mean, self.feature_weights)
        if self.position:
            yield from _averaged(self.position(data), mean, self.position_weights)
        elif self.random_position:
            position = normalize(adj @ _random_signs(data.graph, self.random_position))
            yield from _averaged(position, mean, self.position_weights)


def _data(
    graph: LocalGraph, encoding: FeatureEncoding, schema: EdgeSchema, device: torch.device
) -> GraphData:
    return GraphData(graph, encoding(graph, str(device)), Relations(graph, schema), graph.num_nodes)


def _splits(graph: LocalGraph) -> list[str]:
    """The properties that hold a split, which would set the test nodes' vectors apart."""
    texts = {name: own for name, own in graph.properties.items() if own.dtype == object}
    return [name for name, own in texts.items() if is_split(own[columns.present(own)])]


def _basis(x: Features, count: int, seed: int) -> Matrix:
    """The features' leading directions, half whitened so that no strong one drowns the rest."""
    if not x.shape[1]:
        return np.zeros((0, 0), np.float32)
    x = normalize(x)
    directions = randomized_svd(x, min(count, *x.shape), n_iter=2, random_state=seed)[2].T
    deviation = (x @ directions).std(axis=0)
    varies = deviation > _MIN_DEVIATION
    # Half precision halves a model's file, and any nearby basis serves as well.
    return np.asarray(directions[:, varies] / np.sqrt(deviation[varies]), np.float16)


def _averaged(values: Matrix, mean: sparse.csr_array, weights: Sequence[float]) -> Iterator[Block]:
    for hop, weight in enumerate(weights):
        progress.pulse()
        values = np.asarray(mean @ values if hop else values, np.float32)
        if weight:
            yield Block(values, weight)


def _random_signs(graph: LocalGraph, width: int) -> Matrix:
    """(nodes, width): 1 or -1, by each node's key. Nodes with like neighbours get like sums."""
    words = np.column_stack([node_hashes(graph, seed) for seed in range(width // 32 + 1)])
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), axis=1, count=width)
    return np.asarray(2 * bits.astype(np.float32) - 1)
