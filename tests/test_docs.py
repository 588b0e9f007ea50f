"""The manual's examples run, on the demo's graph."""

import re
import shlex
from pathlib import Path

from tools import reference

ROOT = Path(__file__).parents[1]


def test_the_reference_is_current():
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == reference.text()


def test_every_example_runs(cli, db, start_worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("demo").exit_code == 0
    start_worker()
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    blocks = [
        b for p in pages for b in re.findall(r"```(\w+)\n(.*?)```", p.read_text("utf-8"), re.S)
    ]
    assert {language for language, _ in blocks} >= {"sh", "python", "cypher"}
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        for line in code.splitlines():
            if language == "sh" and line.startswith("gpart "):
                result = cli(*shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, (line, result.stderr)
            elif language == "cypher":
                db.rows(line)
        db.until("RETURN NOT EXISTS { (j:GPartJob) WHERE coalesce(j.status, '') <> 'succeeded' }")
