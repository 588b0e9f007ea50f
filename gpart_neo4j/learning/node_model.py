"""What every trained model of nodes holds, and how it reads a graph that may have changed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.graph import Column, Floats, Mask, Matrix
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Ensemble
from gpart_neo4j.learning.explain import importance
from gpart_neo4j.learning.explain.copies import copies_that_fit
from gpart_neo4j.learning.explain.occlusion import Occlusion
from gpart_neo4j.learning.explain.reasons import explain
from gpart_neo4j.learning.explain.stand_ins import StandIns
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.requirements import checks, completeness, drift, excerpts, profiles
from gpart_neo4j.learning.requirements.ablation import Ablation, without_relationships
from gpart_neo4j.learning.requirements.checks import (
    ALL_RELATIONSHIPS,
    LABEL,
    PROPERTY,
    RELATIONSHIP_PROPERTY,
    EncodedGraph,
    Input,
    Requirement,
)
from gpart_neo4j.learning.requirements.known_labels import LabelReliance
from gpart_neo4j.learning.seen_nodes import SeenNodes
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.timeline import Timeline
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.nn.hyperparameters import NetworkFactory
from gpart_neo4j.nn.methods import METHODS, USER_NETWORK
from gpart_neo4j.nn.relations import EdgeSchema
from gpart_neo4j.runtime import progress

_MEMBERS_IN_ABLATION, _NODES_IN_ABLATION = 2, 2_000
_LARGE_GRAPH, _MIN_PASSES = 10_000, 12
_MEMBERS_IN_REASONS = 3
_CHANGES = {
    checks.WEIGHTS: "they have lost the spread or the scale that they had in training",
    checks.TYPE: "its relationships point the other way than in training",
}
_OTHER_VALUES = "its values have another scale than in training, or one of its categories is gone"


class Reading(NamedTuple):
    """A graph as a trained model sees it."""

    encoded: EncodedGraph
    missing: list[Input]
    """The inputs that training had, and that no node has now."""
    new_types: list[str]
    """The relationship types that were hidden, because training did not meet them."""
    changed: list[Input]
    """The weights, properties and types that seem to mean something else than in training."""


@dataclass(frozen=True, kw_only=True)
class NodeModel:
    """The way from a property graph to an ensemble's outputs. A task adds the way to answers."""

    trained_by: ClassVar[str] = "classify"
    """The operation that makes such a model, for messages."""

    spec: TaskSpec
    masking: Masking
    """What was hidden in training, such as leaks."""
    encoding: FeatureEncoding
    schema: EdgeSchema
    ensemble: Ensemble
    requirements: Sequence[Requirement] | None = None
    """The inputs that it cannot do without. `None` where they were not measured, as in format 1."""
    relationships: drift.Statistics | None = None
    """Those of the training graph. `None` in format 1."""
    value_profiles: Sequence[profiles.Profile] = ()
    directions: Sequence[profiles.Direction] = ()
    coverage: Sequence[Requirement] = ()
    """How complete each property was in training. These three are empty in format 1."""
    idle: Sequence[Input] = ()
    """The properties that the validation nodes did as well without."""
    timeline: Timeline | None = None
    """Where it was trained with a time property."""
    seen: SeenNodes | None = None
    """`None` in format 1."""
    label_reliance: LabelReliance | None = None
    """`None` if no known label is an input, and in format 1."""
    stand_ins: StandIns | None = None
    """`None` in format 1, for which they are drawn from the graph at hand."""

    @property
    def needs_factory(self) -> bool:
        """Whether it is a user's own network, whose code is not saved."""
        return any(network.hparams.method == USER_NETWORK for network in self.ensemble.networks)

    def with_factory(self, factory: NetworkFactory | None) -> Self:
        """The model with the code of a user's network. gpart's own networks ignore it."""
        if not self.needs_factory:
            return self
        members = [
            replace(network, hparams=replace(network.hparams, factory=factory))
            for network in self.ensemble.networks
        ]
        return replace(self, ensemble=replace(self.ensemble, members=members))

    def unused_weights(self) -> dict[str, str]:
        """An entry for `left_out`, if the graph has weights and no network's messages do."""
        if self._uses_weights() or not self.schema.weight_unit:
            return {}
        return {"relationship weights": "the network's layers do not read the edge weights"}

    def read(
        self, graph: LocalGraph, device: torch.device, named_types: Collection[str] = ()
    ) -> Reading:
        """Mask and encode a graph as in training. Refuses if a required input is gone.

        Types that training did not meet are hidden, unless the user asked for them by name.
        """
        graph = self.masking(self.spec.keyed(graph))
        now, trained = drift.statistics_of(graph), self.relationships or {}
        new_types = self._new_types(graph.excerpt.types if graph.excerpt else now, named_types)
        graph = Masking(relationships=[*map(RelationshipPattern, new_types)])(graph)
        missing, x = self._missing_inputs(graph), self.encoding(graph, str(device))
        encoded = EncodedGraph(graph, self.encoding, x, self.spec.target_node_labels, self.masking)
        can_read_more = bool(graph.excerpt and not graph.excerpt.has_sample)
        names = drift.changed_weights(now, trained, can_read_more) if self._uses_weights() else []
        changed = [Input(checks.WEIGHTS, name) for name in names]
        changed += profiles.reversed_types(graph, self.directions)
        changed += [
            own.input
            for own in self.value_profiles
            if (not graph.excerpt or self._may_matter(own.input))
            and own.has_changed(graph, self.encoding, can_read_more)
        ]
        if graph.excerpt:
            missing = excerpts.missing_from_whole(graph.excerpt, missing)
            excerpts.require_sound(graph.excerpt, encoded, self._needed(), missing, changed)
        elif broken := [own for own in self._required(missing) if encoded.breaks(own, missing)]:
            raise self.refusal([one for own in broken for one in own.inputs])
        self._require_time(graph)
        return Reading(encoded, missing, new_types, changed)

    def refusal(self, inputs: Sequence[Input]) -> UsageError:
        """The error for a prediction that lacks these inputs."""
        names = " or ".join(dict.fromkeys(map(self._described, inputs)))
        return UsageError(
            f"the model relies on inputs that are gone, constant, unreadable or changed: {names}. "
            f"Restore or select what is missing, or run {self.trained_by} again."
        )

    @property
    def hops(self) -> int:
        """From how far away a node's properties or its label can reach another's output."""
        return self.ensemble.hops(self.schema.propagation)

    def hidden_relationships(
        self, types: Collection[str], named: Collection[str] = ()
    ) -> list[RelationshipPattern]:
        """What `read` hides of the relationships of a graph that has these `types`."""
        new_types = map(RelationshipPattern, self._new_types(types, named))
        return [*self.masking.relationships, *new_types]

    def lacking_properties(self, data: TrainingData) -> dict[str, Mask]:
        """Each needed property that some target nodes have no readable value of, and which."""
        return excerpts.lacking(self._encoded(data), self._needed(), self._coverage_that_matters())

    def check_surroundings(self, data: TrainingData) -> dict[str, str]:
        """Collective. Check the known labels and any stored embedding, which are not features.

        Refuses if they cannot serve this graph, and else returns entries for `left_out`.
        """
        reliance, target = self.label_reliance, self.spec.target_property
        reasons = reliance.check(data, target) if reliance else {}
        for network in self.ensemble.networks:
            reasons |= (
                network.transform.embedding.check(data) if network.transform.embedding else {}
            )
        return reasons

    def doubtful_inputs(self, reading: Reading) -> list[Input]:
        """Inputs that matter and are gone or constant, though no requirement is broken."""
        encoded, missing = reading.encoded, reading.missing
        if encoded.graph.excerpt:
            return []  # `read` has found them sound.
        gaps = checks.partly_missing(encoded, self._coverage_that_matters())
        gone = [one for one, _, is_gone in gaps if is_gone]
        if self.requirements is None:
            return missing + gone
        needed = [one for own in self.requirements for one in own.inputs]
        lost = [i for i in needed if replace(i, label=None) in missing or encoded.is_constant(i)]
        return lost + gone

    def left_out(self, reading: Reading) -> dict[str, str]:
        """The inputs that the answers do without, each with its reason."""
        patterns = self.masking.relationships
        masked = [*self.masking.properties, *(str(pattern.type) for pattern in patterns)]
        reasons = dict.fromkeys(masked, "it is left out wherever training left it out")
        reasons |= completeness.gaps(reading.encoded, self._coverage_that_matters())
        where = (
            "no node that was read does"
            if reading.encoded.graph.excerpt
            else "the selection does not"
        )
        for one in reading.missing:
            if one != ALL_RELATIONSHIPS:  # Every result says when there are none.
                reasons[one.name] = f"training had this {one.kind}, but {where}"
        for name in reading.new_types:
            reasons[name] = (
                "training did not meet this relationship type. "
                f"Run {self.trained_by} again to learn from it"
            )
        for one in reading.changed:
            reasons[self._described(one)] = _CHANGES.get(one.kind, _OTHER_VALUES)
        if self.timeline:
            reasons |= self.timeline.undated(reading.encoded.graph)
        return reasons | self.unused_weights()

    @progress.share(0.1)
    def measure_inputs(
        self,
        data: TrainingData,
        validation: Validation,
        budget: DeviceBudget,
        max_passes: int,
        is_late: Callable[[], bool] = lambda: False,
    ) -> tuple[Self, list[dict[str, Any]]]:
        """Collective. The model with its requirements and stand-ins, and its inputs' importance.

        `data` has only the training labels. Once `is_late` holds, no further pass begins.
        """
        graph, ensemble = data.graph, self.ensemble.strongest(_MEMBERS_IN_ABLATION)
        if data.total_nodes > _LARGE_GRAPH:
            # A network passes messages over all of the graph, however few nodes are wanted.
            trees = self.ensemble.trees_alone()
            ensemble = trees or ensemble
            max_passes = max(_MIN_PASSES, max_passes * (5 if trees else 2) // 8)
        hashes = graph.values_at(node_hashes(graph, self.spec.seed + 1), validation.nodes)
        validation = validation.among(np.sort(np.argsort(hashes)[:_NODES_IN_ABLATION]))
        data = replace(data, wanted=data.mask_of(validation.local_nodes))

        def outputs_without(inputs: Sequence[Input]) -> Matrix:
            reduced, x = data, data.x
            if not all(one.is_property for one in inputs):
                structure = without_relationships(graph, inputs)
                reduced = data.with_relationships_of(structure)
                x = self.encoding.with_relationships_of(x, structure)
            reduced = replace(reduced, x=checks.features_without(self.encoding, x, graph, inputs))
            found = ensemble.candidate_outputs(reduced, budget, held_out_only=True)
            return ensemble.combine([*map(validation.select, found)])

        encoded = self._encoded(data)
        ablation = Ablation(encoded, self._inputs())
        ablation.run(outputs_without, validation, max_passes, is_late)
        model = replace(
            self,
            requirements=ablation.requirements(),
            idle=ablation.idle(),
            value_profiles=profiles.profiles_of(graph, self.encoding, self.spec.time_property),
            directions=profiles.directions_of(graph),
            coverage=checks.coverage_of(encoded, self._inputs()),
            stand_ins=self._draw(data),
        )
        if ensemble.uses_labels:  # Even when late: without it, chance could pass for an answer.
            reliance = LabelReliance.measure(ensemble, data, validation, budget)
            model = replace(model, label_reliance=reliance)
        return model, importance.ranking(ablation.effects, graph.used_types())

    def reasons(
        self, data: TrainingData, device: torch.device, support: Callable[[Matrix], Floats]
    ) -> Column:
        """Collective. The reasons for each target node's answer. The graph needs its `keys`.

        `support` says how strongly the target nodes' rows of some outputs favour their answers.
        """
        ensemble, targets = self.ensemble.strongest(_MEMBERS_IN_REASONS), data.graph.target_mask
        data, budget = replace(data, wanted=targets), DeviceBudget.of(device)
        stand_ins = self.stand_ins or self._draw(data)
        # A user's network may pool over all the nodes that it gets.
        copies = 1 if self.needs_factory else copies_that_fit(data)

        def score(occluded: TrainingData) -> Floats:
            outputs = ensemble.candidate_outputs(occluded, budget)
            combined = ensemble.combine([own[occluded.wanted] for own in outputs])
            return np.array([*map(support, np.split(combined, copies))])

        occlusion = Occlusion(data, self.spec, self.encoding, stand_ins, copies, ensemble)
        return explain(data.graph, occlusion, score)

    def _encoded(self, data: TrainingData) -> EncodedGraph:
        labels = self.spec.target_node_labels
        return EncodedGraph(data.graph, self.encoding, data.x, labels, self.masking)

    def _described(self, one: Input) -> str:
        """A relationship property is named by its types, not by the labels at their ends."""
        if one.kind != RELATIONSHIP_PROPERTY:
            return str(one)
        own = [each.types for each in self.encoding.aggregates if each.name == one.name]
        types = {name for names in own for name in names or self.relationships or ()}
        return str(replace(one, label="|".join(sorted(types - {drift.UNTYPED}))))

    def _may_matter(self, one: Input) -> bool:
        # Inputs that can stand in for each other are idle one by one, but required together.
        needed = {replace(own, label=None) for each in self._needed() for own in each.inputs}
        whole = replace(one, label=None)
        return whole in needed or whole not in self.idle

    def _coverage_that_matters(self) -> list[Requirement]:
        return [own for own in self.coverage if self._may_matter(own.inputs[0])]

    def _draw(self, data: TrainingData) -> StandIns:
        return StandIns.of(data, self.encoding, self.spec.target_nodes(data.graph))

    def _require_time(self, graph: LocalGraph) -> None:
        """Without their times, no known label is earlier than any node."""
        name = self.spec.time_property
        if name and any(member.uses_labels for member in self.ensemble.members):
            gone = checks.missing_from(graph, [Input(PROPERTY, name)])
            if gone and graph.excerpt:
                raise InconclusiveError(graph.target_labels or [None])
            if gone and graph.count() >= checks.MIN_NODES:
                raise self.refusal(gone)

    def _uses_weights(self) -> bool:
        return bool(self.schema.weight_unit) and any(
            hparams.weighted or (hparams.by_relation and METHODS[hparams.method].uses_weights)
            for hparams in (network.hparams for network in self.ensemble.networks)
        )

    def _new_types(self, types: Collection[str], named: Collection[str]) -> list[str]:
        return [own for own in drift.new_types(types, self.relationships or {}) if own not in named]

    def _needed(self) -> Sequence[Requirement]:
        """Where nothing says what matters, any input may."""
        if self.requirements is None:
            return [Requirement([one], 0) for one in self._inputs()]
        return self.requirements

    def _inputs(self) -> list[Input]:
        return checks.inputs_of(self.encoding, self.schema.types)

    def _missing_inputs(self, graph: LocalGraph) -> list[Input]:
        inputs = self._inputs()
        if graph.labels.keys().isdisjoint(self.spec.target_node_labels):
            # In a graph that names its labels otherwise, there is no telling which are gone.
            inputs = [one for one in inputs if one.kind != LABEL]
        # Format 1 has no statistics of the relationships, and only networks.
        trained = self.relationships
        if self.ensemble.networks[0].transform.degree_mean[0] if trained is None else trained:
            inputs.append(ALL_RELATIONSHIPS)
        return checks.missing_from(graph, inputs)

    def _required(self, missing: Sequence[Input]) -> Sequence[Requirement]:
        """Where nothing says what matters, losing all properties or all relationships is fatal."""
        if self.requirements is not None:
            return self.requirements
        properties = [Input(PROPERTY, name) for name in self.encoding.properties]
        groups = (properties, [ALL_RELATIONSHIPS])
        return [Requirement(group, 1) for group in groups if group and {*group} <= {*missing}]
