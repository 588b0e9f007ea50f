"""Reports, as headless Chromium shows them."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.report.figures import Axis
from tests.graphs import communities, noisy_features, ring_of_cliques, write_folder

HOSTILE = '<img src=x onerror="document.title=1">&amp;</td>'
# A frame's own policy forbids scripts, so the page around it does the looking.
PROBE = """<!doctype html><iframe src="report.html" width="%d" height="900" onload="
const page = this.contentDocument, all = (root, css) => [...root.querySelectorAll(css)];
document.querySelector('pre').textContent = encodeURIComponent(JSON.stringify({
  title: page.title,
  foreign: all(page, 'img, script, link, iframe, [src], [href]').length,
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  figures: Object.fromEntries(all(page, 'section').map(s => [s.querySelector('h2').innerText, {
    height: s.querySelector('table, svg').getBoundingClientRect().height,
    rows: all(s, 'tr').map(row => all(row, 'th, td').map(cell => cell.textContent)),
    bars: all(s, '.track div').map(bar => bar.getBoundingClientRect().width),
    shapes: all(s, 'circle, .series').length,
  }])),
}))"></iframe><pre></pre>"""


@pytest.fixture
def shown(tmp_path, missing):
    """What Chromium makes of `report.html`, after the checks that hold for every report."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        missing("Chromium is not installed")

    def look(width=1200):
        (tmp_path / "probe.html").write_text(PROBE % width)
        flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
        flags += ["disable-background-networking", "disable-component-update", "dump-dom"]
        flags += ["allow-file-access-from-files", f"user-data-dir={tmp_path / 'profile'}"]
        flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        line = [browser, *(f"--{flag}" for flag in flags), (tmp_path / "probe.html").as_uri()]
        dom = subprocess.run(line, capture_output=True, text=True, check=True).stdout
        page = json.loads(unquote(re.search("<pre>(.*)</pre>", dom)[1]))
        assert page["title"].startswith("gpart: ")
        assert (page["foreign"], page["fetched"], page["overflow"]) == (0, 0, 0)
        assert all(figure["height"] > 15 for figure in page["figures"].values())
        look.title = page["title"]
        return page["figures"]

    return look


@pytest.fixture
def cliques(tmp_path):
    graph = ring_of_cliques(4, 10)
    types = ["IN"] * (graph.num_relationships - 4) + [HOSTILE] * 4
    edges = np.c_[graph.source, graph.target]
    return write_folder(tmp_path / "graph", edges, {"type": types}, n=np.arange(40))


def test_a_partitions_report_shows_the_cut_that_was_made(cli, cliques, shown, tmp_path):
    cli("partition", "--graph", cliques, "--parts", 4, "--report", tmp_path / "report.html")
    figures = shown()
    assert [row[-1] for row in figures["Part sizes"]["rows"]] == ["10"] * 4
    traffic = [row[1:] for row in figures["Traffic between parts"]["rows"][1:]]
    assert [sorted(row) for row in traffic] == [["", "", "", "1"]] * 4
    assert figures["Cut by relationship type"]["rows"][1:] == [
        [HOSTILE, "4", "4", "100.0%"],
        ["IN", "180", "0", "0.0%"],
    ]
    assert figures["Map of the parts"]["shapes"] == 4
    ours, hashed = figures["Gain over hashing"]["bars"]
    assert hashed / ours == pytest.approx(0.75 * 184 / 4, rel=0.15)


def test_many_parts_are_shown_as_ranges_even_on_a_phone(cliques, shown, tmp_path):
    GPart.from_files(cliques).evaluate.report(tmp_path / "report.html", partition_property="n")
    assert shown(width=360)["Part sizes"]["rows"][-1] == ["38 to 39", "", "1"]


def test_a_classifiers_report_agrees_with_its_result(shown, tmp_path):
    y, edges = communities(affinity=0.4)
    classes = np.array(["a", "b", HOSTILE])[y]
    keys = [f"{HOSTILE}{i}" for i in range(600)]
    properties = {f"y{HOSTILE}": classes, HOSTILE: noisy_features(y, 1)}
    folder = write_folder(tmp_path / "graph", edges, key=keys, **properties)
    result = GPart.from_files(folder).classify.report(
        tmp_path / "report.html",
        target_property=f"y{HOSTILE}",
        key_property="key",
        quality="fast",
        explain=True,
    )
    figures, test = shown(), result.metrics["test"]
    header, *rows = figures["Confusion matrix"]["rows"]
    counts = np.array([[int(cell or 0) for cell in row[1:]] for row in rows])
    assert header[1:] == result.classes
    assert counts.sum(axis=1).tolist() == [row["support"] for row in test["per_class"]]
    assert counts.trace() / counts.sum() == test["accuracy"] < 1
    doubtful = result.nodes.nsmallest(20, "predictedProbability").key.tolist()
    assert [row[0] for row in figures["Least certain nodes"]["rows"][1:]] == doubtful
    assert (figures["Loss curves"]["shapes"], figures["Calibration"]["shapes"]) == (2, 1)
    assert len(figures["Scores per class"]["rows"]) == 4
    assert shown.title == f"gpart: Classification of y{HOSTILE}"
    assert [(row[0], row[2]) for row in figures["Importance"]["rows"] if row[0] == HOSTILE] == [
        (e["name"], f"{100 * e['importance']:.1f}")
        for e in result.importance
        if e["kind"] == "property"
    ]
    reasons, explained = result.nodes.set_index("key").explanation, figures["Reasons"]["rows"][1:]
    assert {answer for _, answer, _ in explained} == {*result.classes}
    assert all(text.startswith(reasons[key][0]["text"]) for key, _, text in explained)


def test_lists_of_classes_and_predictions_have_reports(cli, shown, tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = [[name for name, v in zip("ab", row, strict=True) if v > 0] for row in x]
    graph = ("--graph", write_folder(tmp_path / "graph", [(0, 1)], y=y, x=x))
    saving = ("--model-name", "lists", "--report", tmp_path / "report.html")
    cli("classify", *graph, "--target-property", "y", "--quality", "fast", *saving)
    assert len(shown()["Confusion"]["rows"]) == 3
    cli("predict", *graph, *saving)
    assert sorted(shown()) == ["Least certain nodes", "Predicted classes"]
    assert shown.title == "gpart: Prediction of y"


@pytest.mark.parametrize("parts", [1, 2, 40])
def test_a_notebook_gets_a_fragment_whose_styles_stay_inside_it(cliques, tmp_path, parts):
    result = GPart.from_files(cliques).partition.report(tmp_path / "r.html", parts=parts)
    fragment = ElementTree.fromstring(result._repr_html_().replace("<details open>", "<details>"))
    selectors = re.findall(r"([^{}]+)\{", fragment.find("style").text)
    assert {selector.split()[0] for selector in selectors} == {".gpart"}
    assert "nan" not in ElementTree.tostring(fragment, "unicode").lower().split('"')


def test_a_report_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    gp = GPart.from_files(tmp_path / "no graph")
    for file, message in [("r.pdf", "must end in .html"), ("absent/r.html", "needs a folder")]:
        with pytest.raises(UsageError, match=message):
            gp.partition.report(tmp_path / file, parts=2)


@given(st.floats(1e-6, 1e9) | st.just(0.0))
def test_an_axis_has_a_few_even_ticks_that_reach_its_top(top):
    ticks = Axis("", top).ticks
    assert (ticks[0], 2 <= len(ticks) <= 7, ticks[-1] >= top * (1 - 1e-6)) == (0, True, True)
    assert np.allclose(np.diff(ticks), ticks[1])
