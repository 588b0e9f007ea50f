"""A neighbour's aggregate of the targets is left out, and an honest property of it is not."""

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.learning.screening.aggregate_leaks import aggregate_leaks
from tests.graphs import graph_of
from tests.ranks import on_threads, piece_of

RNG = np.random.default_rng(0)
DIRECTOR, SKILL = RNG.integers(60, size=400), RNG.normal(50, 10, 60)
REVENUE = pd.Series(SKILL[DIRECTOR] + RNG.normal(0, 3, 400)).where(np.arange(400) < 300)
IS_HIT = (REVENUE > 50).astype(float).where(REVENUE.notna())
NUMBERS, HITS = REVENUE.groupby(DIRECTOR), IS_HIT.groupby(DIRECTOR)
OF_NUMBERS = {
    "stale": NUMBERS.mean().round(1) + (np.arange(60) % 4 == 0),
    "total": NUMBERS.sum(),
    "least": NUMBERS.min(),
    "most": NUMBERS.max(),
}
OF_CLASSES = {"share": HITS.mean().round(2), "hits": HITS.sum()}


@pytest.mark.parametrize(
    ("operation", "y", "leaks"),
    [("regress", REVENUE, OF_NUMBERS), ("classify", IS_HIT.map({0: "no", 1: "yes"}), OF_CLASSES)],
)
def test_only_the_aggregates_are_left_out(operation, y, leaks):
    honest = {"skill": SKILL, "rounded": SKILL.round(), "films": np.bincount(DIRECTOR) * 1.0}
    films = pd.DataFrame({"id": range(400), ":LABEL": "Film", "y": y})
    directors = pd.DataFrame({"id": range(400, 460), ":LABEL": "Director"} | honest | leaks)
    edges = pd.DataFrame({"source": DIRECTOR + 400, "target": range(400)})
    gp = GPart.from_frames(pd.concat([films, directors], ignore_index=True), edges)
    result = getattr(gp, operation)(target_property="y", method="sage", epochs=1)
    assert {each["name"] for each in result.left_out if "next to it" in each["reason"]} == {*leaks}
    assert {*result.feature_properties} == {*honest}


def test_ranks_find_the_same_aggregates():
    properties = {"y": np.r_[REVENUE, [np.nan] * 60]}
    for name, own in {"skill": SKILL, "total": OF_NUMBERS["total"]}.items():
        properties[name] = np.r_[[np.nan] * 400, own]
    whole = graph_of(460, np.c_[DIRECTOR + 400, :400], **properties)

    def leaks(comm):
        graph = piece_of(whole, np.arange(460) % 2, comm)
        return aggregate_leaks(
            graph, graph.all_nodes([]), properties["y"], True, ["skill", "total"]
        )

    assert on_threads(leaks) == [{"total": [[]]}] * 2
