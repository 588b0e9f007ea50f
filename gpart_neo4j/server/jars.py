"""Fetching pinned jars. Neo4j is GPL, so it is downloaded at first use and never bundled."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from gpart_neo4j.errors import GPartError
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.atomic import replacing
from gpart_neo4j.runtime.folders import cache_folder

_MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
_DOWNLOAD_THREADS = 6
_RETRY = Retry(3, status_forcelist=[429, 502, 503, 504], backoff_factor=1)


class _Jar(NamedTuple):
    url: str
    path: Path
    sha256: str

    def is_intact(self) -> bool:
        return self.path.is_file() and (
            hashlib.sha256(self.path.read_bytes()).hexdigest() == self.sha256
        )

    def download(self, session: requests.Session) -> None:
        try:
            response = session.get(self.url, timeout=60)
            response.raise_for_status()
        except requests.RequestException as error:
            raise GPartError(
                f"could not download {self.path.name} from Maven Central "
                f"({type(error).__name__}). Check the network, then try again."
            ) from error
        if hashlib.sha256(response.content).hexdigest() != self.sha256:
            raise GPartError(f"the download of {self.path.name} does not have its pinned checksum.")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft:
            draft.write_bytes(response.content)


def pins(name: str) -> list[str]:
    """A line of `group:artifact:version[:classifier] sha256` for each jar."""
    return (Path(__file__).parent / "pins" / f"{name}.txt").read_text("ascii").splitlines()


def fetch(pinned: Sequence[str], cache: Path | None = None) -> list[Path]:
    """The files of the pinned jars.

    Every jar is checked on every call, and one that is missing or damaged is downloaded.
    """
    repository = (cache or cache_folder()) / "maven"
    repository.mkdir(parents=True, exist_ok=True)
    jars = [_parse(line, repository) for line in pinned]
    with FileLock(repository / ".lock"):
        if missing := [jar for jar in jars if not jar.is_intact()]:
            _download(missing)
    return [jar.path for jar in jars]


def _download(jars: Sequence[_Jar]) -> None:
    # One session for all of them, since a TLS connection costs more than most jars do.
    with (
        progress.stage("Downloading Neo4j", len(jars)) as advance,
        requests.Session() as session,
        ThreadPoolExecutor(_DOWNLOAD_THREADS) as pool,
    ):
        session.mount(_MAVEN_CENTRAL, HTTPAdapter(max_retries=_RETRY))
        for _ in pool.map(lambda jar: jar.download(session), jars):
            advance(1)


def _parse(line: str, repository: Path) -> _Jar:
    coordinates, sha256 = line.split()
    group, name, version, *classifier = coordinates.split(":")
    file = "-".join([name, version, *classifier]) + ".jar"
    path = "/".join([*group.split("."), name, version, file])
    return _Jar(f"{_MAVEN_CENTRAL}/{path}", repository / path, sha256)
