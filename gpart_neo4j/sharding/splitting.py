"""Splitting a stream of the source's nodes and relationships into each shard's batches."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Indices, Integers, hashing
from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.graph.entities import MISSING
from gpart_neo4j.graph.properties import Entries
from gpart_neo4j.sharding import stand_ins
from gpart_neo4j.sharding.layout import Layout


class Splitter:
    """Applies a layout to the batches of its graph. The nodes must come in the graph's order."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._start = layout, 0
        self._held = [contents.all_nodes for contents in layout.shards]
        self._type_names = pa.array(layout.graph.type_names, pa.string())
        self._names = stand_ins.expansion_names(layout.graph.type_names)
        self._missing = [self._sorted_missing(shard) for shard in range(layout.num_shards)]
        self._label_counts, self._checksum = Counter[str](), 0

    def nodes(self, batch: Nodes) -> Iterator[tuple[int, Nodes]]:
        """Each shard that holds some of the next nodes, with those nodes as it stores them."""
        start, self._start = self._start, self._start + len(batch)
        sets, code = batch.label_sets()
        for labels, count in zip(sets, np.bincount(code).tolist(), strict=True):
            self._label_counts.update(dict.fromkeys(labels, count))
        for shard, held in enumerate(self._held):
            if len(numbers := held[_between(held, start, self._start)]):
                homes = self._layout.part[numbers].astype(np.int64)
                homes[homes == shard] = stand_ins.AT_HOME
                proxies = self._layout.shards[shard].proxies
                is_proxy = np.isin(numbers, proxies[_between(proxies, start, self._start)])
                missing = self._missing_lists(shard, numbers)
                yield shard, stand_ins.marked(batch.take(numbers - start), homes, is_proxy, missing)

    def relationships(
        self, batch: Relationships, source: Indices, target: Indices
    ) -> Iterator[tuple[int, Relationships]]:
        """Each shard that holds some of these relationships, with those that it holds."""
        type_code = pc.index_in(batch.types, self._type_names)
        if type_code.null_count:
            raise _changed()
        ends_and_type = source, target, type_code.to_numpy()
        self._checksum += _checksum(*ends_and_type)
        for shard, rows in enumerate(self._layout.relationships_by_shard(*ends_and_type)):
            if len(rows):
                yield shard, batch.take(rows)

    def require_same_graph(self) -> None:
        """Raise if the batches differed from the graph, since shards would misstate their gaps."""
        graph = self._layout.graph
        checksum = _checksum(graph.source, graph.target, self._layout.expansions.type_code)
        counts = {name: np.count_nonzero(has) for name, has in graph.labels.items()}
        if (checksum - self._checksum) % 2**64 or Counter(counts) != self._label_counts:
            raise _changed()

    def _sorted_missing(self, shard: int) -> tuple[Integers, Integers]:
        """Pairs of a node and a position in `_names`, in the order of node and name."""
        node, type_code, is_incoming = self._layout.missing(shard).T
        name = 2 * type_code + is_incoming
        order = np.lexsort([pc.rank(self._names).to_numpy()[name], node])
        return node[order], name[order]

    def _missing_lists(self, shard: int, numbers: Integers) -> Entries:
        node, name = self._missing[shard]
        share = _between(node, numbers[0], numbers[-1] + 1)
        lacking, starts = np.unique(node[share], return_index=True)
        names = self._names.take(name[share])
        lists = pa.ListArray.from_arrays(np.append(starts, len(names)), names)
        return Entries.of("stringLists", MISSING, np.searchsorted(numbers, lacking), lists)


def _between(ordered: Integers, start: int, stop: int) -> slice:
    return slice(*np.searchsorted(ordered, [start, stop]))


def _checksum(source: Indices, target: Indices, type_code: Indices) -> int:
    ends = hashing.mix((source.astype(np.int64) << 32) + target)
    return int(hashing.mix(ends + type_code).sum())


def _changed() -> GPartError:
    return GPartError("relationships or labels changed during the export. Run it again.")
