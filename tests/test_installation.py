"""gpart as a newcomer gets it: installed away from the checkout, and running the demo."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from gpart_neo4j.server import EmbeddedServer

pytestmark = pytest.mark.xdist_group("installation")

ROOT = Path(__file__).parents[1]


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(find_uv_bin(), "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def repository(folder):
    """A repository of the working tree, so that the test needs nothing to be committed."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "--message", "Snapshot"]):
        run("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that the second demo finds the data of the first."""
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Shared, so that the dependencies are installed and compiled once."""
    folder = tmp_path_factory.mktemp("venv")
    run(find_uv_bin(), "venv", "--python", sys.executable, folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_installed_copy_runs_the_demo(source, environment, home, tmp_path):
    run(find_uv_bin(), "pip", "uninstall", "--python", environment, "gpart-neo4j")
    run(find_uv_bin(), "pip", "install", "--python", environment, source(tmp_path / "source"))
    gpart = next(environment.glob("*/gpart*"))
    # The demo must ignore the user's own database.
    variables = os.environ | {
        "GPART_HOME": str(home),
        "NEO4J_URI": "nonsense",
        "NEO4J_PASSWORD": "x",
        "PYTHONPATH": "",
    }
    text = run(gpart, "demo", cwd=tmp_path, env=variables)
    assert float(re.search(r"\(([\d.]+)%\) were recovered", text)[1]) > 93
    assert re.search(r"edgeCut +partSizes\n\d", text)
    assert EmbeddedServer(home).worker.status() is None
    assert EmbeddedServer(home).status() is None
