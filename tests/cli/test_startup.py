"""The command as a process of its own: what it loads, and how it ends."""

import json
import re
import subprocess
import sys

import pytest

from tests.graphs import communities, noisy_features


def run(*words):
    """The finished process, and the modules that it loaded."""
    # -v names a module once it has loaded, and so not one that was only looked for.
    line = [sys.executable, "-v", "-m", "gpart_neo4j", *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    return done, set(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))


def test_partition_and_an_idle_sync_load_only_what_they_use(cliques):
    done, loaded = run("partition", "--parts", 4, "--write-property", "part", "--json")
    assert (done.returncode, json.loads(done.stdout)["edgeCut"]) == (0, 4)
    assert cliques.value("MATCH (p:Person) RETURN count(DISTINCT p.part)") == 4
    assert {"neo4j", "scipy.sparse"} <= loaded
    assert not loaded & {"torch", "pandas", "sklearn", "numpy.testing", "numpy.f2py"}
    assert "pyarrow.compute" not in loaded
    assert not loaded & {"gpart_neo4j.operations.classify", "gpart_neo4j.client"}
    done, loaded = run("sync")
    assert (done.returncode, "torch" in loaded) == (0, False)


def test_classify_on_vectors_loads_no_library_for_text_or_leaks(db):
    y, edges = communities(60, 3)
    db.create(edges, team=y.tolist(), x=noisy_features(y, 3).tolist())
    keys = "--target-property team --feature-properties x --quality fast --epochs 1 --device cpu"
    done, loaded = run("classify", *keys.split(), "--write-property", "guess")
    assert done.returncode == 0
    assert db.value("MATCH (p:Person) RETURN count(p.guess)") == 60
    assert {"torch", "lightgbm"} <= loaded
    assert not loaded & {"scipy.stats", "sklearn.metrics", "torch._dynamo", "torch_geometric"}


def test_a_mistake_ends_the_process_with_its_message_and_status():
    done, _ = run("partiton")
    assert done.returncode == 2
    assert "Did you mean 'partition'?" in done.stderr


def test_handlers_still_run_at_exit_and_hidden_modules_still_load():
    script = """
import atexit, sys
from gpart_neo4j.runtime import startup
with startup.own_process():
    atexit.register(print, "handled")
    with startup.hiding("colorsys"):
        try:
            import colorsys
        except ImportError:
            print("hidden")
    import colorsys, numpy
    numpy.testing.assert_equal(1, 1)
    sys.exit(3)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stdout.split()) == (3, [b"hidden", b"handled"])


def test_the_package_lists_the_names_that_it_loads_on_first_use():
    import gpart_neo4j

    assert {"GPart", "Shards", "UsageError"} <= {*gpart_neo4j.__all__} <= {*dir(gpart_neo4j)}
    with pytest.raises(AttributeError):
        gpart_neo4j.GParts  # noqa: B018 - the lookup is what is tested
