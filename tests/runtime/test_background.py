import threading

import pytest

from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.background import alongside


def until_cancelled():
    with progress.stage("Waiting"):
        for _ in range(6_000):
            progress.pulse()
            threading.Event().wait(0.01)
    pytest.fail("it was never cancelled")


def refuse():
    raise ValueError("refused")


def test_the_work_and_the_block_run_at_the_same_time():
    both = threading.Barrier(2, timeout=60)
    with alongside(both.wait) as other:
        own = both.wait()
    assert {own, other.result(0)} == {0, 1}


@pytest.mark.parametrize(
    ("work", "block"), [(refuse, until_cancelled), (until_cancelled, refuse), (refuse, dict)]
)
def test_an_error_on_either_side_stops_the_other(work, block):
    with pytest.raises(ValueError, match="refused"), alongside(work) as outcome:
        block()
    assert outcome.done()
