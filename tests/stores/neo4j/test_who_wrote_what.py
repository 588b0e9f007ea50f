"""Random histories of a changing graph, against a plain model of who wrote what."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from gpart_neo4j import UsageError

LABELS = ("Person", "Firm", "Van")
"""Only the first two have a key."""
NAMES = ("part", "guess", "p")
SELECTIONS = (
    {},
    {"node_labels": ["Person"]},
    {"node_labels": ["Firm", "Van"]},
    {"node_query": "MATCH (n {active: true}) RETURN n"},
)


@dataclass
class World:
    gp: object
    db: object
    rng: random.Random
    users: dict = field(default_factory=dict)
    """The values that the user set, by node and property. Any other is gpart's."""
    next_number: int = 0
    done: Counter = field(default_factory=Counter)

    def stored(self):
        found = self.db.rows("MATCH (x:Person|Firm|Van) RETURN x.n, properties(x)")
        return {(n, name): value for n, own in found for name, value in own.items()}

    def some(self, most):
        numbers = sorted({n for n, _ in self.stored()})
        return self.rng.sample(numbers, self.rng.randint(1, most))

    def set(self, number, name, value):
        self.db.rows("MATCH (x {n: $n}) SET x += $own", n=number, own={name: value})
        self.users[number, name] = value

    def create(self, count=4, with_values=True):
        for _ in range(count):
            number, label = self.next_number, self.rng.choice(LABELS)
            self.next_number += 1
            kind = number % 2
            own = {"n": number, "kind": kind, "x": kind + self.rng.random()}
            own["active"] = self.rng.random() < 0.6
            # A new node that has a deleted one's id, label and value, and no key, looks the same.
            if with_values and self.rng.random() < 0.3:
                own[self.rng.choice(NAMES[:2])] = self.rng.randrange(3) + 10 * (label == "Van")
            self.db.rows(
                f"CREATE (a:{label}) SET a = $own WITH a"
                " MATCH (b:Person|Firm|Van) WHERE a.n - b.n IN [2, 7] CREATE (a)-[:KNOWS]->(b)",
                own=own,
            )
            self.users |= {(number, name): value for name, value in own.items()}

    def delete(self):
        gone = self.some(3)
        self.db.rows("MATCH (x) WHERE x.n IN $gone DETACH DELETE x", gone=gone)
        self.users = {cell: value for cell, value in self.users.items() if cell[0] not in gone}

    def edit(self):
        stored = self.stored()
        for number in self.some(3):
            name = self.rng.choice(NAMES)
            held = stored.get((number, name))
            # Going back to the very value that gpart wrote, before gpart has looked, undoes an edit.
            if (number, name) not in self.users and held is not None:
                self.set(number, name, self.rng.choice([v for v in (0, 1, 2, "x") if v != held]))

    def reselect(self):
        for number in self.some(8):
            self.set(number, "active", not self.users[number, "active"])

    def partition(self):
        keys = {"parts": self.rng.randint(2, 3), "imbalance": 0.5, "method": "multilevel"}
        self.check_run(self.gp.partition, "part", **keys, **self.rng.choice(SELECTIONS))

    def predict(self):
        keys = {"model_name": "kinds", **self.rng.choice(SELECTIONS)}
        keys["predicted_probability_property"] = self.rng.choice([None, "p"])
        self.check_run(self.gp.predict, "guess", **keys)

    def check_run(self, operation, name, **keys):
        """Every selected node ends up with the answer, or is counted as edited."""
        before = self.stored()
        try:
            result = operation(write_property=name, **keys)
        except UsageError:
            assert self.stored() == before
            return
        self.done["runs"] += 1
        self.done["edits kept"] += result.nodes_edited
        stored, written = self.stored(), [name, keys.get("predicted_probability_property")]
        number = dict(self.db.rows("MATCH (x) RETURN elementId(x), x.n"))
        rows = result.nodes.rename(columns={"predictedClass": "partitionId"})
        numbers = rows.nodeId.map(number) if "nodeId" in rows else rows.n
        answers = dict(zip(numbers, rows.partitionId, strict=True))
        edited = {n for n in answers if any((n, each) in self.users for each in written)}
        assert all(stored[n, name] == answer for n, answer in answers.items() if n not in edited)
        assert result.nodes_edited == len(edited)

    def sync(self):
        with suppress(UsageError):
            self.gp.sync()
            self.done["syncs"] += 1
            before = self.stored()
            assert (self.gp.sync().node_properties_written, self.stored()) == (0, before)

    def remove(self):
        for name in {result.property for result in self.gp.results()} & {self.rng.choice(NAMES)}:
            self.remove_all_of(name)

    def remove_all_of(self, name):
        """What a stale record leaves is the user's from then on."""
        is_stale = any(result.state == "stale" for result in self.gp.results())
        self.done["removed"] += self.gp.remove_result(name)
        left = {cell: value for cell, value in self.stored().items() if cell[1] == name}
        assert is_stale or left.keys() <= self.users.keys()
        self.users |= left


@pytest.mark.parametrize("seed", [0, 1])
def test_no_value_of_the_users_ever_changes(gp, db, seed):
    world = World(gp, db, random.Random(seed))
    for label in LABELS[:2]:
        db.rows(f"CREATE CONSTRAINT FOR (x:{label}) REQUIRE x.n IS UNIQUE")
    world.create(60, with_values=False)
    gp.classify(
        target_property="kind", feature_properties=["x"], method="gcn", epochs=5, model_name="kinds"
    )
    steps = [world.create, world.delete, world.edit, world.reselect, world.remove]
    steps += [world.partition, world.predict, world.sync, world.edit]
    history = []
    for step in [world.partition, world.predict, *world.rng.choices(steps, k=40)]:
        history.append(step.__name__)
        step()
        assert world.stored().items() >= world.users.items(), history
    for name in NAMES:
        if any(result.property == name for result in gp.results()):
            world.remove_all_of(name)
    gp.models.drop("kinds")
    assert db.value("MATCH (n) WHERE NOT n:Person|Firm|Van RETURN count(n)") == 0
    assert min(world.done[key] for key in ("runs", "syncs", "edits kept", "removed")) > 0
