"""OpenGDS in the embedded server, as a peer."""

import shutil

import jgo

from gpart_neo4j.server import DEFAULT_VERSION, jars

VERSION = "2.13.9"
MODULES = ["proc", "proc-sysinfo", "opengds-extension", "open-model-catalog", "open-write-services"]


def install(home):
    """Copy in its jars, less those that the server has already."""
    plugins = home / "plugins"
    if not any(plugins.glob("opengds-extension*")):
        plugins.mkdir(parents=True, exist_ok=True)
        environment = jgo.build("+".join(f"org.neo4j.gds:{name}:{VERSION}" for name in MODULES))
        own = {path.name.rpartition("-")[0] for path in jars.fetch(jars.pins(DEFAULT_VERSION))}
        for jar in environment.path.rglob("*.jar"):
            if VERSION in jar.name or jar.name.rpartition("-")[0] not in own:
                shutil.copy(jar, plugins)
    (home / "conf").mkdir(exist_ok=True)
    (home / "conf" / "local.conf").write_text("dbms.security.procedures.unrestricted=gds.*\n")


def leiden(session, name):
    session.run(
        "CALL gds.graph.project('g', 'Node', {LINKS_TO: {orientation: 'UNDIRECTED'}})"
    ).consume()
    session.run(
        "CALL gds.leiden.write('g', {writeProperty: $name, concurrency: 2})", name=name
    ).consume()
    session.run("CALL gds.graph.drop('g') YIELD graphName").consume()


PREPARE_CLASSES = """
MATCH (n:Node) WITH collect(DISTINCT n.category) AS classes
MATCH (n:Node) SET n.class = [i IN range(0, size(classes) - 1) WHERE classes[i] = n.category][0]
WITH n WHERE n.split <> 'test' SET n:Known
"""

# FastRP over the features, then the better of two logistic regressions by cross-validation.
PIPELINE = [
    "CALL gds.graph.project('g', {Node: {properties: ['features', 'class']},"
    " Known: {properties: ['features', 'class']}}, {LINKS_TO: {orientation: 'UNDIRECTED'}})",
    "CALL gds.fastRP.mutate('g', {nodeLabels: ['Node', 'Known'], mutateProperty: 'embedding',"
    " embeddingDimension: 512, propertyRatio: 0.5, featureProperties: ['features'],"
    " iterationWeights: [1.0, 1.0, 1.0], randomSeed: 1, concurrency: 2})",
    "CALL gds.beta.pipeline.nodeClassification.create('p')",
    "CALL gds.beta.pipeline.nodeClassification.selectFeatures('p', ['embedding'])",
    "CALL gds.beta.pipeline.nodeClassification.configureSplit('p',"
    " {testFraction: 0.05, validationFolds: 2})",
    *(
        "CALL gds.beta.pipeline.nodeClassification.addLogisticRegression('p',"
        f" {{learningRate: {rate}, maxEpochs: 300, patience: 5, tolerance: 0.0001}})"
        for rate in (0.03, 0.1)
    ),
    "CALL gds.beta.pipeline.nodeClassification.train('g', {pipeline: 'p', modelName: 'm',"
    " targetNodeLabels: ['Known'], targetProperty: 'class', metrics: ['ACCURACY'],"
    " randomSeed: 1, concurrency: 2})",
    "CALL gds.beta.pipeline.nodeClassification.predict.write('g', {modelName: 'm',"
    " targetNodeLabels: ['Node'], writeProperty: 'gdsClass', concurrency: 2})",
]


_LINKS = "gds.beta.pipeline.linkPrediction"


def link_pipeline(has_features, is_tuned):
    """Queries that train on FastRP, and write each node's `$topK` as relationships of `$type`.

    Tuned, it has wider vectors, degrees, more negatives, a forest to choose, and a longer search.
    """
    features = ["features"] * has_features
    steps = {
        "fastRP": f"embeddingDimension: {256 if is_tuned else 128}, iterationWeights: [1.0, 1.0],"
        f" nodeSelfInfluence: 0.5, featureProperties: {features},"
        f" propertyRatio: {has_features / 4}, randomSeed: 1"
    }
    inputs = [("hadamard", "fastRP"), ("cosine", "fastRP")]
    models = [
        f"addLogisticRegression('p', {{penalty: {p}, learningRate: 0.1}})" for p in (0.0, 0.01)
    ]
    search = "sampleRate: 0.5"
    if is_tuned:
        steps["degree"] = "orientation: 'NATURAL'"
        steps["scaleProperties"] = "nodeProperties: ['degree'], scaler: {type: 'Log', offset: 1}"
        inputs.append(("hadamard", "scaleProperties"))
        models.append("addRandomForest('p', {numberOfDecisionTrees: 10, maxDepth: 10})")
        search = "sampleRate: 0.95, randomJoins: 20"
    calls = [
        "create('p')",
        *(f"addNodeProperty('p', '{n}', {{mutateProperty: '{n}', {s}}})" for n, s in steps.items()),
        *(f"addFeature('p', '{kind}', {{nodeProperties: ['{name}']}})" for kind, name in inputs),
        "configureSplit('p', {testFraction: 0.01, trainFraction: 0.05, validationFolds: 2,"
        f" negativeSamplingRatio: {4.0 if is_tuned else 1.0}}})",
        *models,
        "train('g', {pipeline: 'p', modelName: 'm', metrics: ['AUCPR'],"
        " targetRelationshipType: 'LINKS_TO', randomSeed: 1, concurrency: 1})",
        # `predict.mutate` stores each link both ways, so a node would get more than its share.
        f"predict.stream('g', {{modelName: 'm', topK: $topK, {search},"
        " initialSampler: 'randomWalk', randomSeed: 1, concurrency: 1})"
        " YIELD node1, node2, probability"
        " CALL (node1, node2, probability) { MATCH (a), (b) WHERE id(a) = node1 AND id(b) = node2"
        " CREATE (a)-[:$($type) {probability: probability}]->(b) } IN TRANSACTIONS OF 20000 ROWS",
    ]
    return [
        "CALL gds.graph.project('g', 'Node', {LINKS_TO: {orientation: 'UNDIRECTED'}},"
        f" {{nodeProperties: {features}}})",
        *(f"CALL {_LINKS}.{call}" for call in calls),
        "CALL gds.model.drop('m') YIELD modelName",
        "CALL gds.pipeline.drop('p') YIELD pipelineName",
        "CALL gds.graph.drop('g') YIELD graphName",
    ]
