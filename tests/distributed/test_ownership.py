import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import UsageError
from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.ownership import NodeOwnership


def communicator_of(size):
    comm = Communicator()
    comm.size = size
    return comm


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=12), st.integers(1, 5))
def test_every_rank_gets_whole_parts_and_no_more_than_one_above_its_share(sizes, ranks):
    part = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    if len(sizes) < ranks:
        with pytest.raises(UsageError, match="too few"):
            NodeOwnership.assign(communicator_of(ranks), part)
        return
    owner = NodeOwnership.assign(communicator_of(ranks), part).owner
    assert len(set(zip(part, owner, strict=True))) == len(sizes)
    load = np.bincount(owner, minlength=ranks)
    assert load.min() > 0
    assert load.max() <= len(part) / ranks + max(sizes)
