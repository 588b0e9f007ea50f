from dataclasses import replace

import numpy as np
import pytest
import torch

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph
from gpart_neo4j.learning.tasks.links.evidence import COLUMNS, FEATURES
from gpart_neo4j.learning.tasks.links.file_format import from_saved, to_saved
from gpart_neo4j.learning.tasks.links.fit import fit
from gpart_neo4j.learning.tasks.links.multigraph import KeyedGraph
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.runtime.deadline import Deadline

CPU, FAST = torch.device("cpu"), LinkSpec(quality="fast")
PEOPLE, CITIES, COUNTRIES = 150, 20, 5
TYPES = ("BORN_IN", "PART_OF", "CITIZEN_OF", "KNOWS")


def graph_of(size, triples, names=TYPES, **fields):
    source, kind, target = np.array(triples, np.int32).T
    fields = {"key_digest": np.arange(size)} | fields
    return Graph(size, source, target, type_names=names, type_code=kind, **fields)


def triples_of(graph):
    names = [graph.type_names[code] for code in graph.type_code]
    return set(zip(graph.source.tolist(), names, graph.target.tolist(), strict=True))


def rows_of(links):
    names = [links.type_names[code] for code in links.type_code]
    return list(zip(links.source.tolist(), names, links.target.tolist(), strict=True))


def country_of(person):
    return PEOPLE + CITIES + person % CITIES % COUNTRIES


def citizens(extra_people=0):
    """People are citizens of where they were born, which is not recorded for the first ten."""
    rng, size = np.random.default_rng(0), PEOPLE + CITIES + COUNTRIES + extra_people
    people = [*range(PEOPLE), *range(size - extra_people, size)]
    triples = [(one, 0, PEOPLE + one % CITIES) for one in people]
    triples += [(PEOPLE + city, 1, country_of(city)) for city in range(CITIES)]
    triples += [(one, 2, country_of(one)) for one in range(10, PEOPLE)]
    triples += [(a, 3, b) for a, b in rng.integers(PEOPLE, size=(100, 2))]
    node = np.arange(size)
    labels = {"Person": np.isin(node, people), "City": (node >= PEOPLE) & (node < PEOPLE + CITIES)}
    return graph_of(size, triples, labels=labels | {"Country": ~labels["Person"] & ~labels["City"]})


@pytest.fixture(scope="module")
def fitted():
    return fit(citizens(), FAST, CPU)


def test_a_rule_is_learnt_and_its_path_supports_the_link(device):
    result = fit(citizens(), replace(FAST, target_type="CITIZEN_OF"), device)
    links = result.model.predict(citizens(), 1, device)
    assert rows_of(links)[:10] == [(one, "CITIZEN_OF", country_of(one)) for one in range(10)]
    assert links.path(3) == [("BORN_IN", True, PEOPLE + 3), ("PART_OF", True, country_of(3))]
    assert links.probability[:10].min() > 0.5 > links.probability[10:].max()
    assert result.metrics["test"]["mrr"] > 2 * result.metrics["test"]["popularity"]["mrr"]


def test_links_are_new_join_the_right_labels_and_have_real_paths(fitted):
    graph = citizens()
    links, existing = fitted.model.predict(graph, 5, CPU), triples_of(graph)

    def pattern(source, kind, target):
        return kind, *((has[source], has[target]) for has in graph.labels.values())

    rows = rows_of(links)
    assert len(set(rows)) == len(rows)
    assert not existing & set(rows)
    assert {pattern(*row) for row in rows} <= {pattern(*row) for row in existing}
    assert (np.bincount(links.source)[:PEOPLE] == 5).all()
    assert (np.diff(links.probability)[np.diff(links.source) == 0] <= 0).all()
    for row, (node, _, target) in enumerate(rows):
        assert node != target
        for kind, forward, reached in links.path(row):
            assert ((node, kind, reached) if forward else (reached, kind, node)) in existing
            node = reached
        assert node == target or not links.path(row)


def test_a_saved_model_gives_the_same_links_whatever_the_order_of_the_nodes(fitted):
    graph, content = citizens(), to_saved(fitted.model, {}).to_bytes()
    order = np.random.default_rng(0).permutation(graph.num_nodes)
    number = np.argsort(order).astype(np.int32)
    ends = {"source": number[graph.source], "target": number[graph.target]}
    shuffled = replace(graph, **graph.node_fields(order), **ends)
    again = from_saved(SavedModel.from_bytes(content, "model")).predict(shuffled, 3, CPU)
    links = fitted.model.predict(graph, 3, CPU)
    assert [(order[a], kind, order[b]) for a, kind, b in rows_of(again)] == rows_of(links)
    assert np.array_equal(again.probability, links.probability)


def test_a_new_node_is_served_through_its_paths(fitted):
    graph = citizens(extra_people=1)
    new = graph.num_nodes - 1
    links = fitted.model.predict(graph, 1, CPU, np.arange(graph.num_nodes) == new)
    assert rows_of(links) == [(new, "CITIZEN_OF", country_of(new))]


def test_another_graph_with_the_same_keys_is_refused(fitted):
    graph = citizens()
    other = replace(graph, key_digest=np.random.default_rng(0).permutation(graph.num_nodes))
    with pytest.raises(UsageError, match="trained on another graph"):
        fitted.model.predict(other, 3, CPU)


def test_a_deadline_that_has_passed_still_gives_a_model():
    result = fit(citizens(), replace(FAST, target_type="CITIZEN_OF"), CPU, Deadline(0))
    assert rows_of(result.model.predict(citizens(), 1, CPU))[0] == (0, "CITIZEN_OF", country_of(0))


@pytest.mark.parametrize("reverse_type", [0, 1])
def test_copies_and_reverses_do_not_give_random_links_away(reverse_type):
    pairs = np.random.default_rng(0).integers(300, size=(600, 2))
    triples = [row for a, b in pairs for row in [(a, 0, b), (a, 0, b), (b, reverse_type, a)]]
    result = fit(graph_of(300, triples), replace(FAST, target_type=TYPES[0]), CPU)
    assert result.metrics["test"]["hitsAt10"] < 0.15


def test_a_node_without_relationships_is_served_through_its_properties():
    rng, group = np.random.default_rng(0), np.arange(240) % 12
    pairs = [(a, b) for a, b in rng.integers(1, 240, size=(5000, 2)) if group[a] == group[b]]
    club = np.array([f"club {own}" for own in group], object)
    graph = graph_of(240, [(a, 0, b) for a, b in pairs], properties={"club": club})
    model = fit(graph, FAST, CPU).model
    links = model.predict(graph, 5, CPU, np.arange(240) == 0)
    assert group[links.target].tolist() == [0] * 5
    with pytest.raises(UsageError, match="gone: the property 'club'"):
        model.predict(replace(graph, properties={}), 5, CPU)


def test_a_type_stored_once_is_undirected_and_its_probabilities_add_up():
    rng = np.random.default_rng(0)
    pairs = [(a, b) for a in range(300) for b in range(a + 1, a // 15 * 15 + 15)]
    pairs = [pair for pair in pairs if rng.random() < 0.7]
    graph = graph_of(300, [(a, 0, b) for a, b in pairs])
    result = fit(graph, FAST, CPU)
    links = result.model.predict(graph, 15, CPU)
    assert result.model.undirected_types == [TYPES[0]]
    assert not {(min(a, b), max(a, b)) for a, _, b in rows_of(links)} & set(pairs)
    is_within = links.source // 15 == links.target // 15
    # Three tenths are held out. If as many are missing, they are 0.21 of the 0.3 that is unlinked.
    assert links.probability[is_within].mean() == pytest.approx(0.7, abs=0.12)
    assert links.probability[~is_within].mean() < 0.01


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"target_type": "KNOW"}, "no relationship has the type 'KNOW'. Did you mean 'KNOWS'"),
        ({"source_labels": ["Persn"]}, "no node has the label 'Persn'"),
        ({"target_type": "BORN_IN", "target_labels": ["Person"]}, "Some go the other way"),
        ({"split_property": "fold"}, "no relationship has the property 'fold'"),
    ],
)
def test_a_choice_that_the_graph_lacks_is_named(choices, message):
    with pytest.raises(UsageError, match=message):
        fit(citizens(), replace(FAST, **choices), CPU)


@pytest.mark.parametrize("shape", ["star", "chain", "matching", "clique"])
def test_degenerate_graphs_get_only_new_links(shape):
    size = 9
    pairs = {
        "star": [(0, b) for b in range(1, size)],
        "chain": [(a, a + 1) for a in range(size)],
        "matching": [(2 * a, 2 * a + 1) for a in range(size)],
        "clique": [(a, b) for a in range(size) for b in range(size)],
    }[shape]
    graph = graph_of(np.max(pairs) + 1, [(a, 0, b) for a, b in pairs])
    links = fit(graph, FAST, CPU).model.predict(graph, 50, CPU)
    assert not triples_of(graph) & set(rows_of(links))
    assert ((links.probability > 0) & (links.probability < 1)).all()


def test_growth_elsewhere_leaves_the_evidence_for_a_link_as_it_was(fitted):
    """A crowd of strangers who all know each other makes `KNOWS` ten times as dense."""
    size, crowd = PEOPLE + CITIES + COUNTRIES, 40
    before = citizens()
    triples = [*zip(before.source, before.type_code, before.target, strict=True)]
    triples += [(size + a, 3, size + b) for a in range(crowd) for b in range(a)]
    labels = {name: np.pad(has, (0, crowd)) for name, has in before.labels.items()}
    grown = graph_of(size + crowd, triples, labels=labels)

    def features(graph):
        evidence, _ = fitted.model._evidence(KeyedGraph.of(graph, fitted.model.types), 1, CPU)
        source, knows = np.arange(PEOPLE), np.full(PEOPLE, 2 * fitted.model.types.index("KNOWS"))
        return np.vstack(evidence.map("", source, knows, lambda batch: batch.features[:, 0]))

    of_query = np.isin(FEATURES, COLUMNS["query"])
    assert np.array_equal(features(grown)[:, of_query], features(before)[:, of_query])
