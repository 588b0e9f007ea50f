import tempfile

import numpy as np

from gpart_neo4j import GPart
from gpart_neo4j.runtime import spill
from tests.graphs import communities, write_folder


def test_values_and_changes_to_them_outlast_paging_out(monkeypatch):
    monkeypatch.setattr(spill, "MIN_BYTES", 1)
    values = spill.spilled(np.arange(10_000)[::2])
    values[0] = 7
    spill.page_out()
    assert values.tolist() == [7, *range(2, 10_000, 2)]


def test_an_array_stays_in_memory_if_no_file_can_be_written(monkeypatch, tmp_path):
    monkeypatch.setattr(spill, "MIN_BYTES", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert spill.spilled(values := np.arange(9)) is values


def test_spilling_does_not_change_a_partition(monkeypatch, tmp_path):
    gp = GPart.from_files(write_folder(tmp_path, communities()[1], id=range(650)))
    before = gp.partition(parts=3, quality="fast", concurrency=1).nodes
    monkeypatch.setattr(spill, "MIN_BYTES", 1)
    assert gp.partition(parts=3, quality="fast", concurrency=1).nodes.equals(before)
