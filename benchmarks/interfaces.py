"""Every operation through each interface, in seconds, on a tiny and a large generated graph.

python -m benchmarks.interfaces FOLDER
"""

from functools import partial
from tempfile import TemporaryDirectory

from pydantic.alias_generators import to_camel

from benchmarks import common, database, generated
from gpart_neo4j import GPart
from gpart_neo4j.server import EmbeddedServer

SIZES = {"tiny": (200, 1_000), "large": (20_000, 200_000)}
FEATURES = {"feature_properties": "features"}
FAST = FEATURES | {"quality": "fast"}
LEARN = FAST | {"target_property": "category"}
SAVE = {"replace_model": True}
OPERATIONS = [
    ("partition", "partition.write", {"parts": 16, "write_property": "part"}),
    ("evaluate", "evaluate", {"partition_property": "part"}),
    ("sync", "sync", {"write_property": "part"}),
    ("train_gap", "trainGap", {"parts": 4, "model_name": "gap", "epochs": 2} | SAVE),
    ("classify", "classify.write", LEARN | SAVE | {"model_name": "m", "write_property": "guess"}),
    ("predict", "predict.write", {"model_name": "m", "write_property": "again"}),
    ("regress", "regress.write", FAST | {"target_property": "region", "write_property": "value"}),
    ("embed", "embed.write", FEATURES | {"write_property": "vector"}),
    ("predict_links", "predictLinks.write", FAST | {"write_relationship_type": "LIKELY"}),
]


def as_words(keys):
    for key, value in keys.items():
        yield f"--{key.replace('_', '-')}"
        yield from [] if value is True else [value]


def operations(options):
    """Python and the worker have their modules loaded. Before a sync, 1% of parts are removed."""
    for size in options.graphs or SIZES:
        folder = generated.folder(options.data / size, *SIZES[size], width=32)
        with database.holding(folder, options.data / "databases") as driver:
            EmbeddedServer().worker.start([])
            gp = GPart(driver)
            warm = {"node_query": "MATCH (n:Node) WHERE n.id < 200 RETURN n"}
            gp.classify(**LEARN, **warm)
            for name, procedure, keys in OPERATIONS:
                if name not in options.operations:
                    continue
                config = {to_camel(key): value for key, value in keys.items()}
                calls = {
                    "command line": partial(common.gpart, name.replace("_", "-"), *as_words(keys)),
                    "Python": partial(getattr(gp, name), **keys),
                    "Cypher": partial(
                        driver.execute_query, f"CALL gpart.{procedure}($c)", c=config
                    ),
                }
                row = {"graph": size, "operation": name.replace("_", "-")}
                for interface, call in calls.items():
                    if name == "sync":
                        driver.execute_query("MATCH (n:Node) WHERE n.id % 100 = 0 REMOVE n.part")
                    row[interface] = common.timed(call)[1]
                yield row
            if "shard" in options.operations:
                yield from ({"graph": size} | row for row in shards(gp))


def shards(gp):
    """These name files, so Cypher does not have them."""
    with TemporaryDirectory() as folder:
        export = {"partition_property": "part", "overwrite": True}
        for step, keys in {"export": export, "verify": {}}.items():
            method = partial(getattr(gp, f"shard_{step}"), folder=folder, **keys)
            yield {
                "operation": f"shard {step}",
                "command line": common.gpart("shard", step, folder, *as_words(keys)).seconds,
                "Python": common.timed(method)[1],
            }


if __name__ == "__main__":
    parser, names = common.arguments(__doc__), [*(name for name, *_ in OPERATIONS), "shard"]
    parser.add_argument("--operations", nargs="+", default=names, choices=names)
    common.run_studies(parser, {"operations": operations})
