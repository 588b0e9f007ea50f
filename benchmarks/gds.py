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


def leiden(session):
    session.run(
        "CALL gds.graph.project('g', 'Node', {LINKS_TO: {orientation: 'UNDIRECTED'}})"
    ).consume()
    session.run(
        "CALL gds.leiden.write('g', {writeProperty: 'community', concurrency: 2})"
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
