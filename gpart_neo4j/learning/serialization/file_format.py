"""The names in a node model's file, format 2. `docs/formats.md` says what they mean.

Each entry is `"type in the file": (class, {"name in the file": "attribute"})`. The names in the
file are released and never change. After a rename in Python, change only the right-hand side.

To store a new attribute, add it to its class's entry. Then say in `migration._ADDED` what it was
in gpart 0.1: a file never takes a value from a default in Python, since defaults change.
"""

from gpart_neo4j.features.aggregates import Aggregate
from gpart_neo4j.features.encoders.numbers import Numbers, Phases, Series, Times, Vectors
from gpart_neo4j.features.encoders.words import Sentences, Tags, Text
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.features.scaling import Scaling
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.explain.stand_ins import StandIns
from gpart_neo4j.learning.inputs.builder import InputTransform
from gpart_neo4j.learning.inputs.spectral import SpectralEmbedding
from gpart_neo4j.learning.one_hot import OneHot
from gpart_neo4j.learning.requirements.checks import Input, Requirement
from gpart_neo4j.learning.requirements.drift import WeightStatistics
from gpart_neo4j.learning.requirements.known_labels import LabelReliance
from gpart_neo4j.learning.requirements.profiles import Direction, Profile
from gpart_neo4j.learning.seen_nodes import SeenNodes
from gpart_neo4j.learning.serialization import migration
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification.classes import Classes
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.learning.tasks.classification.decision import Decision
from gpart_neo4j.learning.tasks.classification.ensemble import ClassifierEnsemble
from gpart_neo4j.learning.tasks.classification.informedness import Informedness
from gpart_neo4j.learning.tasks.classification.label_sets import LabelSets
from gpart_neo4j.learning.tasks.regression.ensemble import RegressorEnsemble
from gpart_neo4j.learning.tasks.regression.intervals import Intervals
from gpart_neo4j.learning.tasks.regression.regressor import Regressor
from gpart_neo4j.learning.tasks.regression.retransformation import Retransformation
from gpart_neo4j.learning.tasks.regression.transform import Transform
from gpart_neo4j.learning.timeline import Clock, Timeline
from gpart_neo4j.learning.trained_network import TrainedNetwork
from gpart_neo4j.learning.trees.boosting import BoostedTrees
from gpart_neo4j.learning.trees.table import PathColumns, PathTable
from gpart_neo4j.learning.trees.walks import Step
from gpart_neo4j.model_file import RecordCodec, Records
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.propagation_settings import Diffusion, PropagationSettings
from gpart_neo4j.nn.relations import EdgeSchema

_NODE_MODEL = {
    "task": "spec",
    "features": "encoding",
    "edgeSchema": "schema",
    "ensemble": "ensemble",
    "masking": "masking",
    "requirements": "requirements",
    "relationships": "relationships",
    "seenNodes": "seen",
    "profiles": "value_profiles",
    "directions": "directions",
    "coverage": "coverage",
    "idleInputs": "idle",
    "timeline": "timeline",
    "standIns": "stand_ins",
    "labelReliance": "label_reliance",
}

RECORDS: Records = {
    "regressor": (
        Regressor,
        {
            **_NODE_MODEL,
            "transform": "transform",
            "retransformation": "retransformation",
            "intervals": "intervals",
            "floor": "floor",
            "validationSkill": "validation_skill",
        },
    ),
    "regressorEnsemble": (
        RegressorEnsemble,
        {"members": "members", "propagatesLabels": "propagates", "blend": "blend"},
    ),
    "transform": (
        Transform,
        {
            "center": "center",
            "width": "width",
            "limit": "limit",
            "mean": "mean",
            "deviation": "deviation",
            "lowest": "lowest",
            "highest": "highest",
            "name": "name",
        },
    ),
    "retransformation": (Retransformation, {"knots": "knots", "shifts": "shifts"}),
    "intervals": (
        Intervals,
        {"trees": "trees", "quantile": "quantile", "calibrated": "is_calibrated"},
    ),
    "classifier": (
        Classifier,
        {
            **_NODE_MODEL,
            "classes": "classes",
            "positiveClassIndex": "positive",
            "validationAccuracy": "validation_accuracy",
            "validationInformedness": "validation_informedness",
        },
    ),
    "standIns": (
        StandIns,
        {
            "rows": "row",
            "columns": "column",
            "values": "value",
            "targets": "y",
            "relationshipValues": "relationship_values",
        },
    ),
    "task": (
        TaskSpec,
        {
            "targetProperty": "target_property",
            "splitProperty": "split_property",
            "featureProperties": "feature_properties",
            "reservedProperties": "reserved",
            "textModel": "text_model",
            "randomSeed": "seed",
            "targetNodeLabels": "target_node_labels",
            "relationshipTypes": "relationship_types",
            "keyProperty": "key_property",
            "timeProperty": "time_property",
            "relationshipProperties": "relationship_properties",
            "missingValues": "missing_values",
            "oneHot": "one_hot",
            "numeric": "is_numeric",
        },
    ),
    "oneHot": (OneHot, {"length": "length", "multiLabel": "multi_label"}),
    "timeline": (Timeline, {"clock": "clock", "cutoffs": "cutoffs", "step": "step"}),
    "clock": (Clock, {"property": "name", "holdsDates": "holds_dates", "dayFirst": "day_first"}),
    "seenNodes": (SeenNodes, {"hashes": "hashes"}),
    "masking": (Masking, {"properties": "properties", "relationships": "relationships"}),
    "relationshipPattern": (
        RelationshipPattern,
        {"relationshipType": "type", "label": "label", "otherLabel": "other_label"},
    ),
    "requirement": (Requirement, {"anyOf": "inputs", "share": "share"}),
    "weightStatistics": (
        WeightStatistics,
        {"count": "count", "mean": "mean", "deviation": "deviation"},
    ),
    "profile": (
        Profile,
        {
            "input": "input",
            "relationshipTypes": "types",
            "encoder": "encoder",
            "count": "count",
            "unread": "unread",
            "mean": "mean",
            "deviation": "deviation",
        },
    ),
    "direction": (
        Direction,
        {"relationshipType": "type", "label": "label", "outgoing": "outgoing"},
    ),
    "informedness": (Informedness, {"counts": "counts"}),
    "input": (Input, {"kind": "kind", "name": "name", "label": "label"}),
    "classes": (Classes, {"values": "values", "multiLabel": "multi_label"}),
    "features": (
        FeatureEncoding,
        {"properties": "properties", "nodeLabels": "node_labels", "aggregates": "aggregates"},
    ),
    "aggregate": (
        Aggregate,
        {
            "property": "name",
            "relationshipTypes": "types",
            "outgoing": "outgoing",
            "encoders": "encoders",
            "sums": "sums",
        },
    ),
    "scaling": (
        Scaling,
        {"center": "center", "scale": "scale", "binEdges": "edges", "clipLimit": "clip_limit"},
    ),
    "numbers": (Numbers, {"scaling": "scaling"}),
    "vectors": (Vectors, {"scaling": "scaling", "readsText": "reads_text"}),
    "series": (Series, {"scaling": "scaling", "readsText": "reads_text"}),
    "times": (Times, {"scaling": "scaling", "cycleSeconds": "cycles", "dayFirst": "day_first"}),
    "phases": (Phases, {"cycleSeconds": "cycles", "dayFirst": "day_first"}),
    "tags": (Tags, {"vocabulary": "vocabulary", "readsText": "reads_text"}),
    "text": (
        Text,
        {
            "byLetters": "by_letters",
            "vocabulary": "vocabulary",
            "idf": "idf",
            "ngramRange": "ngram_range",
            "norm": "norm",
            "maxCharacters": "max_characters",
        },
    ),
    "sentences": (Sentences, {"model": "model", "norm": "norm", "maxCharacters": "max_characters"}),
    "edgeSchema": (
        EdgeSchema,
        {
            "relationshipTypes": "types",
            "directed": "directed",
            "meanWeight": "weight_unit",
            "typesApart": "separate_types",
            "weightGain": "weight_gain",
            "propagation": "propagation",
        },
    ),
    "propagation": (
        PropagationSettings,
        {
            "spread": "spread",
            "correct": "correct",
            "smooth": "smooth",
            "smoothing": "smoothing",
            "folds": "folds",
            "diffusionFolds": "diffusion_folds",
            "hops": "hops",
        },
    ),
    "diffusion": (Diffusion, {"alpha": "alpha", "steps": "steps"}),
    "ensemble": (
        ClassifierEnsemble,
        {
            "members": "members",
            "propagatesLabels": "propagates",
            "blend": "blend",
            "labelSets": "label_sets",
            "decision": "decision",
            "classPrior": "prior",
        },
    ),
    "network": (
        TrainedNetwork,
        {
            "hyperparameters": "hparams",
            "inputs": "transform",
            "weights": "weights",
            "fingerprint": "fingerprint",
        },
    ),
    "hyperparameters": (
        Hyperparameters,
        {
            "method": "method",
            "hiddenSize": "hidden_size",
            "layers": "layers",
            "scales": "scales",
            "dropout": "dropout",
            "inputDropout": "input_dropout",
            "epochs": "epochs",
            "learningRate": "learning_rate",
            "weightDecay": "weight_decay",
            "muon": "muon",
            "batchSize": "batch_size",
            "components": "components",
            "spectral": "spectral",
            "sine": "periodic",
            "sineFrequency": "frequency",
            "symmetric": "symmetric",
            "labelInputs": "label_inputs",
            "byRelation": "by_relation",
            "relationTerms": "relation_terms",
            "weighted": "weighted",
            "paper": "paper",
        },
    ),
    "inputs": (
        InputTransform,
        {
            "basis": "basis",
            "gain": "gain",
            "center": "center",
            "degreeMean": "degree_mean",
            "degreeScale": "degree_scale",
            "columnsApart": "relation_columns",
            "labelGain": "label_gain",
            "embedding": "embedding",
        },
    ),
    "spectralEmbedding": (
        SpectralEmbedding,
        {
            "keyHashes": "hashes",
            "vectors": "vectors",
            "neighbourDigests": "neighbours",
            "agreement": "agreement",
        },
    ),
    "labelReliance": (LabelReliance, {"lost": "lost", "density": "density"}),
    "trees": (BoostedTrees, {"table": "table", "forests": "forests", "offset": "offset"}),
    "pathTable": (
        PathTable,
        {"degrees": "degrees", "plainColumns": "plain", "basis": "basis", "paths": "paths"},
    ),
    "path": (PathColumns, {"steps": "steps", "columns": "columns", "labels": "labels"}),
    "step": (Step, {"relationshipType": "type", "direction": "direction"}),
    "blend": (Blend, {"weights": "weights", "bias": "bias"}),
    "labelSets": (LabelSets, {"sets": "sets", "logCount": "log_count", "share": "share"}),
    "decision": (Decision, {"thresholds": "thresholds", "multiLabel": "multi_label"}),
}

CODEC = RecordCodec(RECORDS, migration.upgraded)
