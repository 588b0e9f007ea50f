"""Fetching pinned jars. Neo4j is GPL, so it is downloaded at first use and never bundled."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from jgo.maven import Artifact, MavenContext

from gpart_neo4j.errors import GPartError
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.folders import cache_folder

_DOWNLOAD_THREADS = 6


class _Jar(NamedTuple):
    artifact: Artifact
    path: Path
    sha256: str

    def is_intact(self) -> bool:
        return self.path.is_file() and (
            hashlib.sha256(self.path.read_bytes()).hexdigest() == self.sha256
        )

    def download(self) -> None:
        self.path.unlink(missing_ok=True)
        try:
            self.artifact.resolve()
        except (OSError, RuntimeError) as error:
            raise GPartError(
                f"could not download {self.path.name} from Maven Central "
                f"({type(error).__name__}). Check the network, then try again."
            ) from error
        if not self.is_intact():
            self.path.unlink()
            raise GPartError(f"the download of {self.path.name} does not have its pinned checksum.")


def pins(name: str) -> list[str]:
    """A line of `group:artifact:version[:classifier] sha256` for each jar."""
    return (Path(__file__).parent / "pins" / f"{name}.txt").read_text("ascii").splitlines()


def fetch(pinned: Sequence[str], cache: Path | None = None) -> list[Path]:
    """The files of the pinned jars.

    Every jar is checked on every call, and one that is missing or damaged is downloaded.
    """
    repository = (cache or cache_folder()) / "maven"
    repository.mkdir(parents=True, exist_ok=True)
    maven = MavenContext(repo_cache=repository, timeout=60)
    jars = [_parse(line, maven, repository) for line in pinned]
    with FileLock(repository / ".lock"):
        if missing := [jar for jar in jars if not jar.is_intact()]:
            with (
                progress.stage("Downloading Neo4j", len(missing)) as advance,
                ThreadPoolExecutor(_DOWNLOAD_THREADS) as pool,
            ):
                for _ in pool.map(_Jar.download, missing):
                    advance(1)
    return [jar.path for jar in jars]


def _parse(line: str, maven: MavenContext, repository: Path) -> _Jar:
    coordinates, sha256 = line.split()
    group, name, version, *classifier = coordinates.split(":")
    component = maven.project(group, name).at_version(version)
    artifact = component.artifact(classifier="".join(classifier))
    return _Jar(artifact, repository / component.path_prefix / artifact.filename, sha256)
