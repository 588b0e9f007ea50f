"""The graph as it was at the end of the training period, and at the end of the validation period.

The two snapshots lie side by side in one graph, with no relationship between them. Training nodes
come from the first and validation nodes from the second, so no learner needs to know of time.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.aggregates import Aggregate, of_types
from gpart_neo4j.features.encoders.numbers import CYCLES, Phases
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.graph import Column, Indices, Integers, Mask, Matrix, columns
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.requirements import drift
from gpart_neo4j.learning.screening import screen
from gpart_neo4j.learning.screening.reasons import Reasons, relationships_of
from gpart_neo4j.learning.snapshots import Snapshot, side_by_side
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import Split, labelled
from gpart_neo4j.learning.timeline import Clock, Timeline, earliest_dates
from gpart_neo4j.learning.validation import Validation

_MIN_CYCLES = 2
"""A phase whose cycle the training period covers less often would stand in for the time itself."""
_TOO_LATE = "it first appears after the training period"
_PHASE, _ALL = "only its phase in the day, week or year", "all of it"
_MAX_TYPES_NAMED = 20
_NO_NODES = np.empty(0, np.int64)


class Periods:
    """The parts of a graph that training and validation may see. It needs the whole graph."""

    def __init__(self, graph: LocalGraph, spec: TaskSpec, sets: Split, time_property: str) -> None:
        self._whole, self._spec, self._sets = graph, spec, sets
        clock = Clock.of(graph, time_property)
        self._times, self._relationship_times = clock.nodes(graph), clock.relationships(graph)
        self.timeline = Timeline.of(clock, self._times, sets)

        def as_of(nodes: Integers, later: Integers) -> Snapshot:
            end = self._times[nodes].max()
            there = self._times <= end
            there[later] = False  # In the user's own split, two sets may share a moment.
            joined = there[graph.source] & there[graph.target]
            return Snapshot(there, joined & (self._relationship_times <= end))

        self._training = as_of(sets.train, np.concatenate([sets.validation, sets.test]))
        self._validation = as_of(sets.seen, sets.test)
        self.training_graph = self._without_later_inputs(side_by_side(graph, self._training))
        """All that screening and the encoders may see."""
        self.training_sets = Split(self._training.position(sets.train), _NO_NODES, _NO_NODES)
        """The split in `training_graph`."""
        self.sets = self.training_sets._replace(validation=self._second_copy(sets.validation))
        """The split in `graph()`, which has no test nodes."""

    def graph(self) -> LocalGraph:
        """Both snapshots, of which `training_graph` has the leading nodes."""
        both = side_by_side(self._whole, self._training, self._validation)
        new = drift.new_types(*map(drift.statistics_of, (both, self.training_graph)))
        hidden = [name for name in new if name not in self._spec.relationship_types]
        return Masking(relationships=[*map(RelationshipPattern, hidden)])(both)

    def parts(self, part: Indices) -> Indices:
        """The parts of `graph()`, given those of the whole graph. None spans both snapshots."""
        both = np.concatenate(
            [part[self._training.nodes], part[self._validation.nodes] + len(part)]
        )
        return np.unique(both, return_inverse=True)[1].astype(np.int32)

    def in_time_order(self, data: TrainingData) -> TrainingData:
        """The data of `graph()`, whose training labels reach the later nodes of both snapshots."""
        known = replace(data.known, copies=self._second_copy(self._sets.train))
        known = self.timeline.ordered(known, data.graph)
        return replace(data, known=known, num_fitted=self.training_graph.num_nodes)

    def renumbered(self, validation: Validation) -> Validation:
        """The same nodes in `graph()`. Where there are none, the training nodes validate."""
        nodes = self.sets.validation
        return replace(validation, nodes=nodes if len(nodes) else self.sets.train)

    def as_of_each_period(self, of_snapshots: Matrix, of_whole: Matrix) -> Matrix:
        """The rows `of_whole`, but for the training and validation nodes those of `graph()`."""
        rows = of_whole.copy()
        rows[self._sets.seen] = of_snapshots[self.sets.seen]
        return rows

    def without_later_leaks(self, screened: screen.SelectedInputs) -> screen.SelectedInputs:
        """Also leave out what the later, unlabelled nodes lack.

        That is all that training takes from the future. The nodes that await an answer are mostly
        the newest, so without them a leak could not be seen.
        """
        whole = self._whole
        unlabelled = whole.target_mask & ~labelled(self._spec.target(whole))
        if not (unlabelled & ~self._training.nodes).any():
            return screened
        return screened.without_leaks_of(screen.screen(whole, self._spec, self._sets))

    def with_phases(self, encoding: FeatureEncoding) -> FeatureEncoding:
        """Use only what recurs in the time, such as the day of the week, unless it was named."""
        clock, spec = self.timeline.clock, self._spec
        if not self._cycles():
            return encoding
        phases = [Phases(self._cycles(), clock.day_first)]

        def as_phases(one: Aggregate) -> Aggregate:
            return replace(one, encoders=phases, sums=None) if one.name == clock.name else one

        if spec.feature_properties is None:
            encoding = replace(encoding, properties={**encoding.properties, clock.name: phases})
        if spec.relationship_properties is None:
            encoding = replace(encoding, aggregates=[*map(as_phases, encoding.aggregates)])
        return encoding

    def left_out(self, known: Reasons, encoding: FeatureEncoding) -> Reasons:
        """What the split by time leaves out, after what is `known` to be left out anyway."""
        whole, past, name = self._whole, self.training_graph, self.timeline.clock.name
        found = [
            *((own, _TOO_LATE) for own in whole.properties if own not in past.properties),
            *((own, _TOO_LATE) for own in whole.labels if own not in past.labels),
            *((own, _TOO_LATE) for own in whole.used_types() if own not in past.used_types()),
            *(
                (own, _TOO_LATE)
                for own in whole.relationship_properties
                if own not in past.relationship_properties and own != name
            ),
        ]
        found += self._unused_time(encoding)
        found += screen.unused_classes(whole, self._spec, self._sets)
        found += self.timeline.undated(whole).items()
        return [*known, *found, *self._undated_types(), *self._later_dates()]

    def _unused_time(self, encoding: FeatureEncoding) -> Reasons:
        """Say how much of the time is an input, unless all of it is or it was excluded."""
        name, spec = self.timeline.clock.name, self._spec

        def use(used: Collection[str], named: Collection[str] | None) -> str:
            return "none of it" if name not in used else _PHASE if named is None else _ALL

        on_nodes = on_relationships = use(encoding.properties, spec.feature_properties)
        if name in self._whole.relationship_properties:
            on_relationships = use(encoding.relationship_properties, spec.relationship_properties)
        if name in spec.reserved or on_nodes == on_relationships == _ALL:
            return []
        reason = "it orders the nodes, and what was learnt of earlier times would not carry on"
        if on_nodes != on_relationships:
            reason += f". On nodes {on_nodes} is used, and on relationships {on_relationships}"
        elif on_nodes == _PHASE:
            reason += f". {_PHASE.capitalize()} is used"
        return [(name, reason)]

    def _undated_types(self) -> Reasons:
        """Name the types of which training saw relationships that have no time."""
        if not (rows := self._undated_relationships()).any():
            return []
        reason = (
            f"{rows.sum():,} {self._types_of(rows)} have none, so training saw them as soon as "
            "both their ends were there"
        )
        return [(f"the time of relationships without {self.timeline.clock.name!r}", reason)]

    def _later_dates(self) -> Iterator[tuple[str, str]]:
        """Name the other properties by which such relationships lie after the training period."""
        clock, end = self.timeline.clock, self._times[self._sets.train].max()
        if not clock.holds_dates:
            return
        undated = self._undated_relationships()
        for name, column in self._whole.relationship_properties.items():
            rows = undated & columns.present(column)
            rows[rows] = earliest_dates(column[rows]) > end
            if rows.any():
                reason = (
                    f"by it, {rows.sum():,} {self._types_of(rows)} lie after the training period, "
                    f"but training saw them, as they have no {clock.name!r}. If it says when they "
                    f"came to be, the scores are too high: copy it to {clock.name!r}"
                )
                yield f"the time in {name!r}", reason

    def _undated_relationships(self) -> Mask:
        return self._training.relationships & np.isinf(self._relationship_times)

    def _types_of(self, rows: Mask) -> str:
        whole = self._whole
        types = [name for name in whole.used_types() if of_types(whole, [name])[rows].any()]
        return relationships_of(types, limit=_MAX_TYPES_NAMED)

    def _cycles(self) -> list[float]:
        clock = self.timeline.clock
        if not clock.holds_dates or clock.name in self._spec.reserved:
            return []
        times = self._times[self._sets.train]
        span = np.ptp(times[np.isfinite(times)])
        return [cycle for cycle in CYCLES if span >= _MIN_CYCLES * cycle]

    def _second_copy(self, nodes: Integers) -> Integers:
        return self._validation.position(nodes) + np.count_nonzero(self._training.nodes)

    def _without_later_inputs(self, past: LocalGraph) -> LocalGraph:
        """Without the properties that nothing had yet, and an unused time on relationships."""
        spec, time = self._spec, self.timeline.clock.name

        def filled(found: Mapping[str, Column], named: Collection[str] | None) -> dict[str, Column]:
            return {
                name: column
                for name, column in found.items()
                if name in (named or ()) or columns.present(column).any()
            }

        on_relationships = filled(past.relationship_properties, spec.relationship_properties)
        named = spec.relationship_properties
        if not (self._cycles() if named is None else time in named):
            on_relationships.pop(time, None)
        return replace(
            past,
            properties=filled(past.properties, spec.feature_properties),
            relationship_properties=on_relationships,
        )
