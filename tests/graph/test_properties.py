"""Properties as typed columns, and the hashes and keys that are computed from them."""

import json
from itertools import combinations

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.graph.batches import NO_KEY, Nodes, label_text
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.graph.properties import Properties

LOOKALIKES = [
    *(0, 0.0, -0.0, False, "", [], [0], [0.0], [-0.0], [False], [""], [0, 0], ["", ""]),
    *(1, 1.0, True, "1", "true", [1, 2], [2, 1], [1.0, 2.0], ["ab"], ["a", "b"], "\0", "\0a"),
    *(2**53 + 1, 2.0**53, 2**63 - 1, 2.0**63, -(2**63), float("inf"), float("nan"), "[]"),
    *({"date": "2024-01-31"}, [{"date": "2024-01-31"}], '{"date":"2024-01-31"}'),
]
MAPS = st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from(LOOKALIKES)), max_size=8)


def spelt(value):
    return json.dumps(value, sort_keys=True)


@given(MAPS, st.integers(0, 3))
def test_values_keep_their_types_and_hashes_in_any_slice(maps, start):
    whole = Properties.from_maps(maps)
    rest = Properties(whole.table.slice(min(start, len(maps))))
    assert spelt(rest.maps()) == spelt(maps[start:])
    alone = [Properties.from_maps([dict(reversed(own.items()))]).hashes()[0] for own in maps]
    assert rest.hashes().tolist() == alone[start:]


def test_different_properties_have_different_hashes():
    maps = [{"a": a, "b": b} for a in LOOKALIKES for b in LOOKALIKES]
    maps += [{}, *({name: value} for name in "ab" for value in LOOKALIKES)]
    assert len(set(Properties.from_maps(maps).hashes())) == len(maps)


def test_keys_have_one_digest_exactly_if_cypher_finds_them_equal(db):
    # NaN equals nothing, and Neo4j takes every float from 2**63 on for the largest integer.
    values = [value for value in LOOKALIKES if "NaN" not in spelt(value) and value != 2.0**63]
    labels = pa.array(["[]"] * len(values))
    properties = Properties.from_maps([{"id": value} for value in values])
    keys = Nodes.of(labels, properties, KeyRules.from_pairs([("", "id")])).keys_by_number()
    pairs = list(combinations(range(len(values)), 2))
    equal = db.value("RETURN [p IN $pairs WHERE $v[p[0]] = $v[p[1]]]", pairs=pairs, v=values)
    assert [[a, b] for a, b in pairs if keys[a] == keys[b]] == equal


@given(
    st.lists(st.tuples(st.sampled_from(["", "A", "B"]), st.sampled_from("ab")), max_size=3),
    st.lists(
        st.tuples(
            st.sets(st.sampled_from("AB")),
            st.dictionaries(st.sampled_from(["a", "b", "gpartKey"]), st.sampled_from([1, "x"])),
        ),
        min_size=1,
    ),
)
def test_a_batch_finds_the_keys_that_the_rules_give_each_node(pairs, nodes):
    rules, (labels, maps) = KeyRules.from_pairs(pairs), zip(*nodes, strict=True)
    keys = Nodes.of(pa.array(map(label_text, labels)), Properties.from_maps(maps), rules).keys
    fitting = (
        [
            spelt([label, name, own[name]])
            for label, name in [*pairs, ("", "gpartKey")]
            if name in own and label in ("", *held)
        ]
        for held, own in nodes
    )
    expected = np.array([[*found, ""][0] for found in fitting])
    assert np.array_equal(keys == NO_KEY, expected == "")
    assert np.array_equal(keys[:, None] == keys, expected[:, None] == expected)
