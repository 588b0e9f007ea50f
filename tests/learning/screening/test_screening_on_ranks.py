"""Ranks, played by threads since only a database gives them node labels, agree on the leaks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from queue import Queue

import numpy as np
import pytest

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.learning.screening.screen import fit_encoding, screen
from tests.graphs import column
from tests.learning.screening.test_context_leaks import (
    CUSTOMERS,
    KIND,
    TAX_FREE,
    Y,
    orders,
    price_list,
)
from tests.learning.screening.test_screening import TASK


class Thread(Communicator):
    size = 2

    def __init__(self, rank, queues):
        self.rank, self._queues = rank, queues

    def all_to_all(self, outgoing):
        for queue, value in zip(self._queues[self.rank], outgoing, strict=True):
            queue.put(value)
        return [queues[self.rank].get(timeout=60) for queues in self._queues]


def decisions(graph):
    sets = TASK.split(TASK.all_nodes(graph))
    found = screen(graph, TASK, sets)
    encoding, left_out = fit_encoding(found.masking(graph), found, sets, None)
    return found.masking, found.node_labels, encoding.properties["tags"], left_out


@pytest.mark.parametrize(
    "owner", [np.arange(len(KIND)) % 2, KIND == "Customer"], ids=["mixed", "by label"]
)
def test_ranks_find_the_leaks_on_neighbours_and_in_tags_that_one_process_does(owner):
    whole = orders({"TaxFree": TAX_FREE}, price_list=price_list(blank="standard"))
    tags = [[f"web{i % 3}", *[f"seg:{y}"] * (i < 300)] for i, y in enumerate(Y)]
    tags = column([*tags, *[None] * (len(KIND) - CUSTOMERS)])
    whole = replace(whole, properties={**whole.properties, "tags": tags})
    queues = [[Queue(), Queue()], [Queue(), Queue()]]

    def on_rank(rank):
        share = NodeOwnership(Thread(rank, queues), owner.astype(np.int32))
        own = whole.subgraph(owner == rank)
        values = {"properties": own.properties, "labels": own.labels, "targets": own.targets}
        return decisions(
            replace(LocalGraph.of(whole, share), target_labels=own.target_labels, **values)
        )

    alone = decisions(whole)
    assert [name for name, _ in alone[-1]] == ["price_list", "TaxFree", "tags"]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(on_rank, range(2))) == [alone, alone]
