"""Downloading pinned jars, from a repository that the test serves."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpart_neo4j import GPartError
from gpart_neo4j.server import jars

CONTENT = b"a jar"
PIN = f"org.example:tool:1.0:linux {hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that the repository serves for `PIN`."""
    path = tmp_path / "remote/org/example/tool/1.0/tool-1.0-linux.jar"
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(jars, "_MAVEN_CENTRAL", f"http://127.0.0.1:{server.server_port}")
        yield path
        server.shutdown()


def test_a_jar_is_downloaded_again_only_if_it_is_damaged(published, tmp_path):
    (jar,) = jars.fetch([PIN], tmp_path)
    jar.write_bytes(b"damaged")
    assert jars.fetch([PIN], tmp_path)[0].read_bytes() == CONTENT
    published.unlink()
    assert jars.fetch([PIN], tmp_path) == [jar]


def test_a_jar_with_another_checksum_is_not_kept(published, tmp_path):
    published.write_bytes(b"another jar")
    with pytest.raises(GPartError, match="pinned checksum"):
        jars.fetch([PIN], tmp_path)
    assert not list((tmp_path / "maven").rglob("*.jar"))


def test_a_failed_download_names_the_jar(published, tmp_path):
    published.unlink()
    with pytest.raises(GPartError, match=r"could not download tool-1\.0-linux\.jar"):
        jars.fetch([PIN], tmp_path)
