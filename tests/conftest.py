import os
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from gpart_neo4j.cli import main

pytest_plugins = ["tests.database"]

settings.register_profile("gpart", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("gpart")

torch.set_num_threads(1)  # The tests' graphs are too small for more.

DATA = Path(os.environ.get("GPART_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """Keep the tests away from the developer's own database and models."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("URI", "USERNAME", "PASSWORD", "DATABASE"):
            patch.delenv(f"NEO4J_{name}", raising=False)
        patch.setenv("GPART_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def cli():
    """Runs the command in this process."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def data():
    """The folder of real graphs."""
    if not DATA.is_dir():
        pytest.skip("the real graphs are absent: set GPART_TEST_DATA to their folder")
    return DATA


@pytest.fixture(scope="module", params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    """Each device at hand. A tensor made without `device=` lands on `meta`, and fails the test."""
    with torch.device("meta"):
        yield torch.device(request.param)
