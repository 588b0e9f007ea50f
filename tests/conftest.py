import os
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from gpart_neo4j.cli import main
from gpart_neo4j.partitioning.native.interpreters import is_installed

pytest_plugins = ["tests.database"]

settings.register_profile("gpart", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("gpart")

torch.set_num_threads(1)  # The tests' graphs are too small for more.

DATA = Path(os.environ.get("GPART_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# The tests' servers live for minutes and mostly plan queries, so the optimising compiler and the
# bytecode verifier cost them more than they gain.
JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m -XX:ParallelGCThreads=1"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)


@pytest.fixture(scope="session")
def missing():
    """Skips a test that lacks data, a package or a program. In CI, it fails the test."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session", autouse=True)
def _environment():
    """Keep the tests away from the developer's own database, and their servers light."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("URI", "USERNAME", "PASSWORD", "DATABASE", "SHARD_USERNAME", "SHARD_PASSWORD"):
            patch.delenv(f"NEO4J_{name}", raising=False)
        patch.setenv("JAVA_TOOL_OPTIONS", JAVA_OPTIONS)
        yield


@pytest.fixture(scope="module", autouse=True)
def _home(tmp_path_factory):
    """A home for each module, so that its models' names cannot clash with another module's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPART_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def cli():
    """Runs the command in this process."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def data(missing):
    """The folder of real graphs."""
    if not DATA.is_dir():
        missing("the real graphs are absent: set GPART_TEST_DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def kaminpar(missing):
    if not is_installed("kaminpar"):
        missing("KaMinPar is not installed")


DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.fixture(
    scope="module", params=[*DEVICES[:-1], pytest.param(DEVICES[-1], marks=pytest.mark.gpu)]
)
def device(request):
    """Each device at hand. A tensor made without `device=` lands on `meta`, and fails the test."""
    with torch.device("meta"):
        yield torch.device(request.param)
