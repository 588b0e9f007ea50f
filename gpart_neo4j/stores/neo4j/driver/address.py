"""Resolving the server's address and credentials from arguments and the environment."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values

from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime.text_files import read_utf8
from gpart_neo4j.server import EmbeddedServer

_DEFAULT_URI = "bolt://localhost:7687"


@dataclass(frozen=True)
class Address:
    uri: str
    auth: Any = field(default=None, repr=False)
    """Whatever the driver takes as `auth`."""
    database: str | None = None

    @classmethod
    def resolve(
        cls,
        uri: str | None = None,
        *,
        auth: Any = None,
        username: str | None = None,
        database: str | None = None,
        env_file: str | Path | None = None,
    ) -> "Address":
        """Take each setting from the arguments, else the environment, else the embedded server.

        An `env_file` overrides the environment.
        """
        variables = {**os.environ, **({} if env_file is None else _file_variables(env_file))}
        uri = uri or variables.get("NEO4J_URI")
        username = username or variables.get("NEO4J_USERNAME")
        if auth is None:
            auth = _login(username, variables.get("NEO4J_PASSWORD"))
        return cls._checked(uri, auth, username, database or variables.get("NEO4J_DATABASE"))

    @classmethod
    def of_shard(cls, target: str | Path, auth: Any = None) -> "Address":
        """The address of a shard: a URI, which may end in `/database`, or an env file.

        The login is the file's, else `auth`, else `NEO4J_SHARD_USERNAME` and
        `NEO4J_SHARD_PASSWORD`, else `NEO4J_USERNAME` and `NEO4J_PASSWORD`.
        """
        given: Mapping[str, str | None] = {"NEO4J_URI": str(target)}
        if "://" not in str(target) and Path(target).is_file():
            given = _file_variables(target)
        if not (uri := given.get("NEO4J_URI")):
            raise UsageError(f"{str(target)!r} gives no NEO4J_URI.")
        logins = [
            _login(given.get("NEO4J_USERNAME"), given.get("NEO4J_PASSWORD")),
            auth,
            *(
                _login(os.environ.get(f"{prefix}_USERNAME"), os.environ.get(f"{prefix}_PASSWORD"))
                for prefix in ("NEO4J_SHARD", "NEO4J")
            ),
        ]
        auth, database = next(filter(None, logins), None), given.get("NEO4J_DATABASE")
        if found := re.fullmatch(r"([^/]+://[^/]+)/([^/?@]+)(\?.*)?", uri):
            uri, database = found[1] + (found[3] or ""), found[2]
        return cls._checked(uri, auth, None, database)

    def __str__(self) -> str:
        return f"{self.uri}/{self.database}" if self.database else self.uri

    @classmethod
    def _checked(
        cls, uri: str | None, auth: Any, username: str | None, database: str | None
    ) -> "Address":
        """Refuse credentials in the URI, and fall back on the embedded server's."""
        if uri and "@" in uri:
            raise UsageError(
                "the URI must not hold credentials. Set NEO4J_USERNAME and NEO4J_PASSWORD instead."
            )
        embedded = EmbeddedServer()
        if auth is None and (running := embedded.status()):
            uri = uri or running.uri
            # The generated password goes to the embedded server and nowhere else.
            if urlsplit(uri).netloc in {f"{h}:{running.port}" for h in ("127.0.0.1", "localhost")}:
                auth = (username or embedded.username, embedded.password())
        return cls(uri or _DEFAULT_URI, auth, database)


def _login(username: str | None, password: str | None) -> tuple[str, str] | None:
    return (username or "neo4j", password) if password else None


def _file_variables(env_file: str | Path) -> dict[str, str | None]:
    if not Path(env_file).is_file():
        raise UsageError(f"there is no env file at {env_file}.")
    # A password may hold a dollar sign.
    given = dotenv_values(stream=io.StringIO(read_utf8(Path(env_file))), interpolate=False)
    if not any(name.startswith("NEO4J_") for name in given):
        raise UsageError(f"{env_file} sets neither NEO4J_URI nor any other NEO4J_ variable.")
    return given
