"""Resolving the server's address and credentials from arguments and the environment."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values

from gpart_neo4j.errors import UsageError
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
        variables = _variables(env_file)
        uri = uri or variables.get("NEO4J_URI")
        username = username or variables.get("NEO4J_USERNAME")
        password = variables.get("NEO4J_PASSWORD")
        database = database or variables.get("NEO4J_DATABASE")
        if uri and "@" in uri:
            raise UsageError(
                "the URI must not hold credentials. Set NEO4J_USERNAME and NEO4J_PASSWORD instead."
            )
        if auth is None and password:
            auth = (username or "neo4j", password)
        embedded = EmbeddedServer()
        if auth is None and (running := embedded.status()):
            uri = uri or running.uri
            # The generated password goes to the embedded server and nowhere else.
            if urlsplit(uri).netloc in {f"{h}:{running.port}" for h in ("127.0.0.1", "localhost")}:
                auth = (username or embedded.username, embedded.password())
        return cls(uri or _DEFAULT_URI, auth, database)


def _variables(env_file: str | Path | None) -> dict[str, str | None]:
    if env_file is None:
        return dict(os.environ)
    if not Path(env_file).is_file():
        raise UsageError(f"there is no env file at {env_file}.")
    # A password may hold a dollar sign.
    given = dotenv_values(env_file, interpolate=False, encoding="utf-8-sig")
    if not any(name.startswith("NEO4J_") for name in given):
        raise UsageError(f"{env_file} sets neither NEO4J_URI nor any other NEO4J_ variable.")
    return {**os.environ, **given}
