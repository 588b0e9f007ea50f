"""The changes that a load plans, on generated shards that someone has written to."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.sharding.diff import DatabaseHashes, ShardDiff, ShardHashes
from gpart_neo4j.sharding.hashes import with_ends

RULES = KeyRules()
FOREIGN = 7


@st.composite
def graphs(draw, keys=range(4)):
    """Each key's value, and a multiset of relationships as pairs of keys."""
    values = draw(st.dictionaries(st.sampled_from(keys), st.integers(0, 1), min_size=1))
    ends = st.sampled_from(sorted(values))
    return values, Counter(draw(st.lists(st.tuples(ends, ends), max_size=4)))


def hashed(items):
    return np.array([hash((item, 0)) for item in items], np.int64)


def as_export(values, links):
    ends = (hashed(link[end] for link in links.elements()) for end in (0, 1))
    pairs = with_ends(0, *ends)
    return ShardHashes(RULES, hashed(values), hashed(values.items()), pairs, pairs)


def as_database(values, links):
    ends = (np.array([[*values].index(e[i]) for e in links.elements()], int) for i in (0, 1))
    content = np.zeros(links.total(), np.int64)
    return DatabaseHashes(hashed(values.items()), {RULES: hashed(values)}, content, *ends)


def chosen(items, mask):
    return [item for item, is_chosen in zip(items, mask, strict=True) if is_chosen]


@settings(max_examples=300)
@given(old=graphs(), new=graphs(), held=graphs([*range(5), FOREIGN]), discard=st.booleans())
def test_a_write_in_the_shard_is_kept_or_reported_unless_it_is_discarded(old, new, held, discard):
    database = as_database(*held)
    diff = ShardDiff([as_export(*old)], database, as_export(*new), was_finished=True)
    if discard:
        diff.discard(database, np.array([key == FOREIGN for key in held[0]]))
    if diff.clashing_nodes.any() or diff.stranded_relationships.any():
        assert not discard
        return
    values = dict(chosen(held[0].items(), ~diff.deleted_nodes))
    values.update(chosen(new[0].items(), diff.new_nodes | diff.updated_nodes))
    links = Counter(chosen(held[1].elements(), ~diff.deleted_relationships))
    links.update(chosen(new[1].elements(), diff.new_relationships))
    if discard:
        assert values == new[0] | {key: own for key, own in held[0].items() if key == FOREIGN}
        assert links == new[1] + Counter({(FOREIGN, FOREIGN): held[1][FOREIGN, FOREIGN]})
        return
    edits = diff.edited_nodes, diff.edited_relationships
    if not any(mask.any() for mask in (*edits, diff.removed_nodes, diff.removed_relationships)):
        assert held[0].items() - old[0].items() <= values.items()
        assert values.keys().isdisjoint(old[0].keys() - held[0].keys())
        assert all(links[link] >= 1 for link in held[1].keys() - old[1].keys())
        assert links.keys().isdisjoint(old[1].keys() - held[1].keys())
