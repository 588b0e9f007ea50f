"""The manual's examples run: the tutorial on its own graph, and the others on the demo's."""

import re
import shlex
from pathlib import Path

from tools import reference

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def test_the_reference_is_current():
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == reference.text()


def test_every_example_runs(cli, db, start_worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("demo").exit_code == 0
    start_worker()
    pages = [ROOT / "README.md", *sorted({*(ROOT / "docs").glob("*.md")} - {TUTORIAL})]
    blocks = [block for page in pages for block in code_blocks(page)]
    assert {language for language, _ in blocks} >= {"sh", "python", "cypher"}
    for language, code in blocks:
        run_block(language, code, cli, db)
        db.until("RETURN NOT EXISTS { (j:GPartJob) WHERE coalesce(j.status, '') <> 'succeeded' }")


def test_the_tutorial_runs_on_an_empty_database_and_gives_what_it_shows(cli, db):
    outputs = []
    for language, code in code_blocks(TUTORIAL):
        if language != "text":
            outputs.append(run_block(language, code, cli, db))
        elif outputs and isinstance(outputs[-1], str):
            assert first_cells(code) <= first_cells(outputs[-1]), outputs[-1]
    _, _, _, [[unlabelled, correct]], _, stores, _, _, synced, _, _, left = outputs
    assert unlabelled == 150
    assert correct >= 125
    assert {part for _, part, _ in stores} == {0, 1, 2, 3}
    assert synced[0][:2] == [599, "athlete"]
    assert synced[1] == [600, "gardener", stores[0][1]]
    assert left == [[599, "athlete"]]


def code_blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S)


def run_block(language, code, cli, db):
    """Return what the block's last command prints, or the rows of its last query."""
    output = None
    if language == "python":
        exec(code, {})
    elif language == "cypher":
        for query in code.strip().split(";\n"):
            output = db.rows(query)
    elif language == "sh":
        for line in re.findall("^gpart (.*)", code, re.M):
            result = cli(*shlex.split(line, comments=True))
            assert result.exit_code == 0, (line, result.stderr)
            output = result.stdout
    return output


def first_cells(table):
    """The names in a printed table's first column. Its figures vary between machines."""
    return {line.strip().split("  ")[0] for line in table.strip().splitlines()}
