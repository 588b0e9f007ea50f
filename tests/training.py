"""Training and saving as `classify` does them, without a store."""

import torch_geometric.backend

from gpart_neo4j.learning import fit as fitting
from gpart_neo4j.learning.serialization.file_format import CODEC
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.learning.tasks.classification.learner import classification
from gpart_neo4j.operations.cuts.batches import cut_into_batches

# Left to choose, RGCNConv computes on the default device, which in these tests is `meta`.
torch_geometric.backend.use_segment_matmul = False


def fit(graph, spec, options, device, partitioner=cut_into_batches):
    return fitting.fit(classification(), graph, spec, options, partitioner, device)


def saved_and_loaded(classifier):
    return CODEC.decode(Classifier, *CODEC.encode(classifier))
