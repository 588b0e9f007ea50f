"""Pulling the properties and labels that a request asks for."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Bookkeeping, Column, Integers
from gpart_neo4j.graph.entities import GENERATED_KEY
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.checks import IS_KEY, with_values
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.metadata.results import records
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.labels import LabelSet, NodeLabels, singletons
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import EMBEDDED_PROPERTIES

_MAX_PROPERTIES = 2_000
_MIN_RENAMED_SHARE = 0.8


class NodeReader:
    """Reads the properties and labels of the nodes `ids`, which are this rank's own."""

    def __init__(self, provenance: ProvenanceReader, request: Request, ids: Integers) -> None:
        self._connection, self._schema = provenance.connection, provenance.schema
        self._provenance, self._request, self._ids = provenance, request, ids

    def read(self, keys: KeyRules, labels: NodeLabels | None) -> LocalGraph:
        """The nodes as a graph with no relationships."""
        request = self._request
        optional = [n for n in request.optional_properties if n in self._schema.property_keys]
        names, bookkeeping, masks = [*request.properties, *optional], {}, {}
        if labels:
            masks = {n: labels.having(n) for n in request.comm.union(chain(*labels.in_use()))}
        if labels and request.targets:
            found = self._discovered()
            bookkeeping = self._bookkeeping([*names, *found], keys, labels)
            names += [name for name in found if self._is_data(labels, bookkeeping.get(name, ()))]
        return LocalGraph.edgeless(
            len(self._ids),
            properties=self._properties(list(dict.fromkeys(names))),
            labels=masks,
            bookkeeping=bookkeeping,
        )

    def _properties(self, names: list[str]) -> dict[str, Column]:
        if not names:
            return {}
        before = {record.token for record in self._finished_records(names)}
        pulled = nodes.evaluate(
            self._connection,
            self._ids,
            [f"n.{cypher.quote(name)}" for name in names],
            "Reading properties",
            self._request.threads,
        )
        if any(self._is_here(r) for r in self._finished_records(names) if r.token not in before):
            raise GPartError("another run rewrote a property while this one read it. Run again.")
        found = dict(zip(names, map(nodes.as_plain, pulled), strict=True))
        hints = self._schema.property_hints(self._connection, "node")
        return with_values(found, self._request, hints)

    def _finished_records(self, names: list[str]) -> list[Record]:
        """Read the records of these properties, and refuse one that is only partly written."""
        found = records.read(self._connection, names)
        for record in found:
            if record.state == "unfinished" and self._is_here(record):
                raise records.partly_written(record)
        return found

    def _is_here(self, record: Record) -> bool:
        """Whether a record covers any of the nodes being read."""
        is_same = record.nodes == self._request.nodes
        return is_same or self._provenance.lists_any(record, self._ids)

    def _discovered(self) -> list[str]:
        """List the nodes' properties, if the request asks for all of them."""
        request = self._request
        if request.all_properties_except is None:
            return []
        names = request.comm.union(
            nodes.property_names(self._connection, self._ids, request.threads)
        )
        if len(names) > _MAX_PROPERTIES:
            raise UsageError(
                f"the nodes have {len(names):,} different properties, over {_MAX_PROPERTIES:,}. "
                "Name the `feature_properties`."
            )
        return [name for name in names if name not in request.all_properties_except]

    def _bookkeeping(
        self, names: Sequence[str], keys: KeyRules, labels: NodeLabels
    ) -> dict[str, list[Bookkeeping]]:
        """Find the labels on which each of `names` is a key or a result of gpart."""
        known = defaultdict(list, {GENERATED_KEY: [Bookkeeping((), IS_KEY)]})
        for key_labels, name in keys.rules:
            known[name] += [Bookkeeping(own, IS_KEY) for own in singletons(key_labels)]
        found = [r for r in records.read(self._connection, names) if r.is_computed()]
        written = [
            (name, own)
            for name in {record.property for record in found}
            for own in self._written_to([r for r in found if r.property == name], labels)
        ]
        for name, own in sorted(
            {(n, (*s,)) for n, s in chain(*self._request.comm.all_gather(written))}
        ):
            facts = (r.facts for r in found if r.property == name and r.state != "superseded")
            embedded = {each for fact in facts for each in fact.get(EMBEDDED_PROPERTIES, ())}
            known[name].append(Bookkeeping(own, "gpart wrote it", (*sorted(embedded),)))
        return {name: known[name] for name in names if name in known}

    def _written_to(self, found: Sequence[Record], labels: NodeLabels) -> list[LabelSet]:
        """The label sets on which a property is gpart's result, including labels renamed since."""
        if any(record.is_version_1() for record in found):
            return [own for record in found for own in record.label_sets]
        values = self._provenance.read(found[0].property, self._ids).among(self._ids)
        is_live = values.live(Record.is_computed)
        recorded = [own for r in compress(values.records, is_live) for own in r.label_sets]
        alike, held = (
            np.bincount(labels.code[rows], minlength=len(labels.sets))
            for rows in (values.is_lookalike, values.has_value)
        )
        # gpart no longer changes the values of a renamed label, but must not learn from them.
        renamed = [*compress(labels.sets, alike > _MIN_RENAMED_SHARE * held)]
        return recorded + renamed + labels[is_live[values.listed_by]].in_use()

    def _is_data(self, labels: NodeLabels, uses: Sequence[Bookkeeping]) -> bool:
        """Whether some node has this property as ordinary data, and not as a key or a result."""
        free = (not any({*use.labels} <= {*own} for use in uses) for own in labels.in_use())
        return not uses or self._request.comm.any(any(free))
