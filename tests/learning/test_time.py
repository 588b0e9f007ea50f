"""`time_property`: the future changes nothing that came before it."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j import GPart
from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning.data import KnownLabels
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.serialization.file_format import CODEC
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import split_by_time
from gpart_neo4j.learning.timeline import Clock, Timeline
from gpart_neo4j.operations.classify import CLASSIFY
from tests.graphs import column, graph_of, write_folder
from tests.ranks import on_threads, piece_of, run_on_threads
from tests.training import fit, saved_and_loaded

pytestmark = pytest.mark.xdist_group("time")  # The tests share a trained model.

CPU = torch.device("cpu")
EVENTS, ACCOUNTS = 600, 30
TRAIN_END, VALIDATION_END = 209, 254
SPEC = TaskSpec("y", "split", time_property="t")
FAST = TrainingOptions(quality="fast")


def events(changed_after=np.inf):
    """Events, two at each time, whose class is mostly their account's. Accounts have no time.

    After `changed_after`, all values and relationships are drawn anew, and new kinds appear.
    """
    nodes, time = ACCOUNTS + EVENTS, np.arange(EVENTS) // 2
    is_changed = time > changed_after

    def drawn(draw):
        first, second = (draw(np.random.default_rng(seed)) for seed in (0, 1))
        return np.where(is_changed.reshape(-1, *[1] * (first.ndim - 1)), second, first)

    def of_events(values):
        return [None] * ACCOUNTS + list(values)

    event = ACCOUNTS + np.arange(EVENTS)
    account = drawn(lambda rng: rng.integers(ACCOUNTS, size=EVENTS))
    y = np.where(drawn(lambda rng: rng.random((2, EVENTS))[1]) < 0.05, 1, account % 2)
    role = np.array(["train", "val", "test"])[np.searchsorted([TRAIN_END, VALIDATION_END], time)]
    # At each event's time, two accounts also come to know each other.
    pairs = drawn(lambda rng: rng.integers(ACCOUNTS, size=(3, EVENTS, 2))[2])
    graph = graph_of(
        nodes,
        np.vstack([np.c_[account, event], np.c_[event[1:], event[:-1]], pairs]),
        t=of_events(time.tolist()),
        y=of_events(np.where(np.arange(EVENTS) % 7 == 3, None, y)),
        split=of_events(role.tolist()),
        wide=of_events(drawn(lambda rng: rng.normal(size=(4, EVENTS, 130))[3]).tolist()),
        tag=of_events(np.where(is_changed, "new", np.array(["a", "b", "c"])[time % 3]).tolist()),
        late=of_events(np.where(is_changed, time, None)),
    )
    undated = [None] * (2 * EVENTS - 1)
    amount = drawn(lambda rng: rng.random((5, EVENTS))[4]).tolist()
    kinds = [np.zeros(EVENTS), np.ones(EVENTS - 1), 2 + is_changed * (time % 2)]
    is_event = np.arange(nodes) >= ACCOUNTS
    return replace(
        graph,
        type_names=("MADE", "AFTER", "KNOWS", "NEW"),
        type_code=np.concatenate(kinds).astype(np.int32),
        relationship_properties={
            "t": column(undated + time.tolist()),
            "amount": column(amount + undated[EVENTS:] + amount),
        },
        labels={"Event": is_event, "Late": np.r_[np.zeros(ACCOUNTS, bool), is_changed]},
        targets=is_event,
        target_labels=("Event",),
        key_digest=np.arange(nodes),
    )


def having(graph, **properties):
    return replace(graph, properties={**graph.properties, **properties})


@pytest.fixture(scope="module")
def fitted():
    return fit(events(), SPEC, FAST, CPU)


@pytest.fixture(scope="module")
def model(fitted):
    return saved_and_loaded(fitted.model)


def test_changing_and_deleting_in_the_test_period_changes_neither_model_nor_earlier_scores(fitted):
    graph = events(changed_after=VALIDATION_END)
    other = fit(graph.subgraph(np.arange(graph.num_nodes) < graph.num_nodes - 20), SPEC, FAST, CPU)
    np.testing.assert_equal(CODEC.encode(other.model), CODEC.encode(fitted.model))
    assert other.scores["train"] == fitted.scores["train"]
    assert other.scores["validation"] == fitted.scores["validation"]
    assert other.scores["test"] != fitted.scores["test"]
    later = {name for name, reason in other.left_out if "after the training period" in reason}
    assert later >= {"late", "Late", "NEW"}


@pytest.mark.parametrize("method", ["graph-inception", "sage"])
def test_the_validation_period_has_no_part_in_the_training_loss(method):
    options = TrainingOptions(method=method, overrides={"epochs": 3, "dropout": 0})
    graphs = (events(), events(changed_after=TRAIN_END))
    first, second = (fit(graph, SPEC, options, CPU).candidates[0].history for graph in graphs)
    assert [log.loss for log in first] == pytest.approx([log.loss for log in second], rel=1e-5)
    assert first[0].validation_loss != second[0].validation_loss


def test_earlier_labels_are_inputs(fitted):
    """Nothing but the earlier events of its account tells an event's class."""
    assert fitted.scores["validation"]["accuracy"] > 0.8
    assert fitted.scores["test"]["accuracy"] > 0.8


@pytest.mark.parametrize("moment", [40, 101, TRAIN_END, 280])
def test_changing_or_removing_labels_changes_the_answers_of_later_nodes_only(model, moment):
    graph = having(events(), split=column([None] * (ACCOUNTS + EVENTS)))
    is_from_then = np.arange(graph.num_nodes) >= ACCOUNTS + 2 * moment
    cut, y = ACCOUNTS + 2 * moment + 2, graph.properties["y"]
    before = model.predict(graph, CPU).estimates
    for new in (np.where(y == 0, 1, 0), None):
        # So many wrong labels would be refused.
        unguarded = replace(model, validation_informedness=None)
        after = unguarded.predict(having(graph, y=np.where(is_from_then, new, y)), CPU).estimates
        np.testing.assert_allclose(after[:cut], before[:cut], atol=1e-6)
        assert np.abs(after[cut:] - before[cut:]).max() > 1e-3


def test_predict_repeats_the_answers_also_on_ranks(fitted, model):
    graph = events()
    owner = np.arange(graph.num_nodes) % 2
    np.testing.assert_allclose(model.predict(graph, CPU).estimates, fitted.estimates, atol=1e-5)
    pieces = on_threads(lambda comm: model.predict(piece_of(graph, owner, comm), CPU).estimates)
    np.testing.assert_allclose(pieces[1], fitted.estimates[owner == 1], atol=1e-4)


def test_predict_names_undated_nodes_and_refuses_if_all_are(model):
    graph = events()
    times = graph.properties["t"].copy()
    times[-3:] = None
    left_out = model.predict(having(graph, t=times), CPU).left_out
    assert left_out["labels around nodes without 't'"].startswith("3 target nodes")
    with pytest.raises(UsageError, match="'t'"):
        model.predict(having(graph, t=np.full(len(times), None)), CPU)


TIMES = st.lists(st.integers(0, 30).map(float) | st.just(-np.inf), min_size=3, max_size=60)


@settings(max_examples=60)
@given(TIMES, st.lists(st.floats(-1e12, 1e12), max_size=20))
def test_sets_follow_each_other_and_a_view_shows_only_earlier_labels(times, others):
    times = np.array([*times, 5, 6, 7])
    sets = split_by_time(np.ones(len(times)), np.ones(len(times), bool), None, times)
    assert sorted(np.concatenate(sets)) == list(range(len(times)))
    assert times[sets.train].max() < times[sets.validation].min()
    assert times[sets.validation].max() < times[sets.test].min()

    timeline = Timeline.of(Clock("t", False, None), times, sets)
    times = np.r_[times, others]
    graph = graph_of(len(times), [], t=np.where(np.isinf(times), None, times))
    nodes = np.arange(len(times))
    known = timeline.ordered(KnownLabels(nodes, np.ones((len(nodes), 1)), nodes, len(nodes)), graph)
    views = list(known.views(8, len(times)))
    assert (sum(view.weight for view in views) == 1).all()
    for visible, weight in views:
        assert (times[visible][:, None] < times[weight > 0]).all()
        # The period before is always in view.
        assert visible[sets.train].all() or not weight[sets.validation].any()
        assert visible[sets.seen].all() or not weight[sets.test].any()


def folder_with(path, times, **more):
    count = len(times)
    rng = np.random.default_rng(0)
    nodes = {"t": times, "y": np.arange(count) % 2, "x": rng.random(count), **more}
    return GPart.from_files(write_folder(path, rng.integers(count, size=(count, 2)), **nodes))


def reasons(result):
    return {entry["name"]: entry["reason"] for entry in result.left_out}


QUICK = {"target_property": "y", "time_property": "t", "method": "sage", "epochs": 2}
DAYS = [date(2017, 7, 1) + timedelta(day) for day in range(200)]


@pytest.mark.parametrize(
    "times", [DAYS, [f"{d.day}/{d:%m/%Y}" for d in DAYS]], ids=["date", "text"]
)
def test_dates_split_70_15_15_and_only_their_phase_is_a_feature(tmp_path, times):
    is_weekend = [day.weekday() > 4 for day in DAYS[:170]] + [False] * 30
    gp = folder_with(tmp_path, times, y=is_weekend, part=np.arange(200) % 3)
    result = gp.classify(
        **QUICK | {"epochs": 40}, partition_property="part", model_name=tmp_path.name
    )
    assert [scores["node_count"] for scores in result.metrics.values()] == [140, 30, 30]
    assert result.metrics["test"]["per_class"][0]["support"] == 30
    assert result.metrics["validation"]["accuracy"] > 0.9
    assert "phase" in reasons(result)["t"]
    assert gp.predict(model_name=tmp_path.name).nodes.predictedClass.equals(
        result.nodes.predictedClass
    )


def nightly(path, name="t"):
    """A node's class is whether its one payment was at night."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=len(DAYS))
    paid = [f"{day}T{3 if own else 14:02}:00" for day, own in zip(DAYS, y, strict=True)]
    edges = np.c_[np.arange(200), np.full(200, 200)]
    on_edges = {"type": ["PAID"] * 200, name: paid}
    return GPart.from_files(write_folder(path, edges, on_edges, t=[*DAYS, None], y=[*y, None]))


def test_the_phase_of_a_relationships_time_is_a_feature(tmp_path):
    gp = nightly(tmp_path)
    result = gp.classify(**QUICK | {"epochs": 40}, model_name=tmp_path.name)
    assert result.relationship_properties == ["t"]
    assert result.metrics["test"]["accuracy"] > 0.9
    assert reasons(result)["t"].endswith("Only its phase in the day, week or year is used")
    assert not any(name.startswith("the time") for name in reasons(result))
    assert gp.predict(model_name=tmp_path.name).nodes.predictedClass.equals(
        result.nodes.predictedClass
    )


@pytest.mark.parametrize(("named", "use"), [(["t"], "all of it"), ([], "none of it")])
def test_left_out_says_how_much_of_a_relationships_time_is_used(tmp_path, named, use):
    result = nightly(tmp_path).classify(**QUICK, relationship_properties=named)
    assert result.relationship_properties == named
    assert reasons(result)["t"].endswith(f"year is used, and on relationships {use}")


def test_relationships_that_another_property_dates_after_the_training_period_are_named(tmp_path):
    found = reasons(nightly(tmp_path, "at").classify(**QUICK))
    assert found["the time of relationships without 't'"].startswith("140 :PAID relationships")
    assert found["the time in 'at'"].startswith("by it, 1 :PAID relationships lie after")


def test_an_excluded_time_still_splits(tmp_path):
    result = folder_with(tmp_path, DAYS).classify(**QUICK, exclude_properties=["t"])
    assert result.feature_properties == ["x"]
    assert result.metrics["test"]["node_count"] == 30


def test_leaks_that_only_later_nodes_reveal_are_left_out(tmp_path):
    y = [i % 2 if i < 300 else None for i in range(400)]
    fee = [None if own is None else 5 * own + i / 400 for i, own in enumerate(y)]
    tags = [[f"web{i % 3}", *[f"seg:{own}"] * (own is not None)] for i, own in enumerate(y)]
    rng = np.random.default_rng(0)
    edges = np.c_[np.arange(400), rng.integers(400, size=400)]
    filed = np.c_[np.arange(300), y[:300]]
    on_edges = {"type": ["NEAR"] * 400 + ["IN"] * 300}
    nodes = {"t": np.arange(400), "y": y, "fee": fee, "tags": tags}
    result = GPart.from_files(
        write_folder(tmp_path, np.r_[edges, filed], on_edges, **nodes)
    ).classify(**QUICK)
    assert (result.feature_properties, result.relationship_types) == (["tags"], ["NEAR"])
    assert all("a leak" in reasons(result)[name] for name in ("fee", "tags", "IN"))
    assert result.metrics["test"]["accuracy"] < 0.75


@pytest.mark.parametrize(
    ("times", "split", "message"),
    [
        (["1/2/2020", "2/3/2020", "3/4/2020"], None, "may have the day or the month first"),
        (["13/2/2020", "2/13/2020", "3/4/2020"], None, "has the day first, and '2/13/2020' the"),
        (["13/2/20", "14/2/20", "15/2/20"], None, "year of four digits"),
        (["2020-01-01"] * 8 + ["2020-01-02", "soon"], None, "'soon', which is not a date"),
        ([True, False], None, "True, which is not a number"),
        ([1, 2], None, "needs 3 different values of 't'"),
        ([1, 3, 2], ["train", "val", "test"], "a test node has the 't' 2, and a validation node"),
        ([1, 2, None], ["train", "val", "test"], "a test node has no 't'"),
        ([None, 1, 2], ["train", "val", "test"], "no training node has a 't'"),
    ],
)
def test_times_that_cannot_order_the_nodes_are_refused(tmp_path, times, split, message):
    gp = folder_with(tmp_path, times * 10, **{"split": split * 10} if split else {})
    with pytest.raises(UsageError, match=message):
        gp.classify(**QUICK, split_property=split and "split")


def test_ranks_refuse_to_train_by_time(tmp_path):
    gp = folder_with(tmp_path, DAYS, part=np.arange(200) % 2)
    with pytest.raises(UsageError, match="needs one process"):
        run_on_threads(CLASSIFY, gp, **QUICK, partition_property="part")


def test_a_node_asked_for_by_key_sees_the_same_earlier_labels(tmp_path):
    graph = events()
    kinds = np.array(graph.type_names)[graph.type_code]
    nodes = {name: graph.properties[name] for name in ("t", "y")}
    folder = write_folder(tmp_path, np.c_[graph.source, graph.target], {"type": kinds}, **nodes)
    gp = GPart.from_files(folder)
    whole = gp.classify(**QUICK | {"method": "graph-inception"}, model_name="by-key").nodes
    some = gp.predict(model_name="by-key", keys=[100, 400, 620]).nodes
    expected = whole.predictedProbability[[100, 400, 620]].tolist()
    assert some.predictedProbability.tolist() == pytest.approx(expected, abs=1e-4)
