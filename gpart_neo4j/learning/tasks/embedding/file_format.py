"""The names in an embedding model's file. `docs/formats.md` says what they mean."""

from gpart_neo4j.learning.serialization import file_format
from gpart_neo4j.learning.tasks.embedding.embedder import Embedder
from gpart_neo4j.learning.tasks.embedding.projection import Projection
from gpart_neo4j.learning.tasks.embedding.supervised import HiddenLayers
from gpart_neo4j.learning.tasks.embedding.unsupervised import FeaturePropagation
from gpart_neo4j.model_file import RecordCodec, Records

RECORDS: Records = {
    **file_format.RECORDS,
    "embedder": (Embedder, {"source": "source", "projection": "projection"}),
    "projection": (
        Projection,
        {
            "centers": "centers",
            "bases": "bases",
            "offset": "offset",
            "varianceKept": "variance_kept",
        },
    ),
    "hiddenLayers": (HiddenLayers, {"model": "model", "scalings": "scalings"}),
    "featurePropagation": (
        FeaturePropagation,
        {
            "task": "spec",
            "masking": "masking",
            "features": "encoding",
            "edgeSchema": "schema",
            "relationships": "relationships",
            "coverage": "coverage",
            "mainLabels": "main_labels",
            "basis": "basis",
            "degrees": "degrees",
            "position": "position",
            "randomPosition": "random_position",
            "featureWeights": "feature_weights",
            "positionWeights": "position_weights",
            "degreeWeight": "degree_weight",
        },
    ),
}

CODEC = RecordCodec(RECORDS, lambda architecture: architecture)
