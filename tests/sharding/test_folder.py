"""Replacing an export among the user's files."""

import os
from itertools import count

import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.sharding import archive, folder

MINE = ["shard-0.env", "shard-0/notes.md", "shard-2/notes.md", "shard-7/nodes.parquet"]


class KilledError(BaseException):
    pass


def write(root, names, text):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def export(path, name, shards):
    draft = path.with_name(f"draft-{name}")
    files = ("nodes.parquet", "relationships.parquet")
    write(draft, [f"shard-{n}/{file}" for n in range(shards) for file in files], name)
    write(draft, [folder.COMPOSITE], name)
    archive.write_manifest(draft, {"format": "parquet", "exportId": name, "shards": [{}] * shards})
    folder.prepare(draft, path, overwrite=True)
    folder.commit(draft, path)
    folder.move_into_place(path)


def whole_export(path):
    found = archive.Archive.open(path)
    for shard in range(found.num_shards):
        found.require_intact(shard)
    return found.manifest["exportId"]


def test_a_kill_at_any_step_leaves_one_whole_export_and_the_users_files(tmp_path, monkeypatch):
    def until(last, steps, step):
        def run(*arguments, **keys):
            if next(steps) >= last:
                raise KilledError
            return step(*arguments, **keys)

        return run

    seen = []
    for last in count():
        path, steps = tmp_path / str(last) / "shards", count()
        export(path, "old", 4)
        write(path, MINE, "mine")
        try:
            with monkeypatch.context() as patch:
                for name in ("rename", "unlink", "rmdir"):
                    patch.setattr(os, name, until(last, steps, getattr(os, name)))
                export(path, "new", 2)
            break
        except KilledError:
            seen.append(whole_export(path))
        export(path, "next", 1)
        assert whole_export(path) == "next"
        own = ["composite.cypher", "manifest.json"]
        own += ["shard-0/nodes.parquet", "shard-0/relationships.parquet"]
        assert folder.file_names(path) == sorted(own + MINE)
        assert {(path / name).read_text() for name in MINE} == {"mine"}
    assert seen == ["old"] + ["new"] * (last - 1)
    assert last > 20


@pytest.mark.parametrize("name", ["shard-1/nodes.parquet", "shard-1"])
def test_a_users_file_in_the_way_is_named_and_kept(tmp_path, name):
    path = tmp_path / "shards"
    export(path, "old", 1)
    write(path, [name], "mine")
    with pytest.raises(UsageError, match=r"shard-1.* is in the export's way"):
        export(path, "new", 2)
    assert (whole_export(path), (path / name).read_text()) == ("old", "mine")


def test_another_programs_manifest_is_no_export(tmp_path):
    write(tmp_path / "shards", ["manifest.json", "composite.cypher"], '{"files": {}}')
    with pytest.raises(UsageError, match="not empty"):
        export(tmp_path / "shards", "new", 1)
