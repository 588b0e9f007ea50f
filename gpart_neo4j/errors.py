"""What gpart raises on purpose.

::

    GPartError          the run failed (exit status 1)
    ├── UsageError      the call is wrong, and repeating it will not help (exit status 2)
    │   └── RefusedError  shards cannot answer this query with the source's rows
    ├── DatabaseError   Neo4j refused or broke off the work
    │   └── UnreachableError  the connection failed, so trying again may help
    └── SupersededError a newer run took over the result that this one was writing

A message puts a configuration key in backticks, in Python's spelling, so that each interface can
show it in its own: `--write-property` on the command line, and `writeProperty` in Cypher.
"""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches


class GPartError(Exception):
    """The run failed, for the reason that the message gives."""


class UsageError(GPartError, ValueError):
    """The configuration is wrong, or does not fit the graph."""


class RefusedError(UsageError):
    """Shards cannot answer this query with the source's rows, for the reason given."""


class DatabaseError(GPartError):
    """Neo4j refused or broke off the work."""


class UnreachableError(DatabaseError):
    """The connection failed, so trying again may help."""


class SupersededError(GPartError):
    """A newer run took over the result that this one was writing."""


def respell(message: str, spelling: Callable[[str], str]) -> str:
    """Apply `spelling` to each key in backticks, except inside the user's quoted names."""
    return re.sub(
        r"(?<!\w)'[^']*'|`([a-z_]+)`", lambda m: spelling(m[1]) if m[1] else m[0], message
    )


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that is spelt most like `name`, if any comes close."""
    folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    matches = get_close_matches(name.casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def unknown_name(problem: str, name: str, known: Iterable[str]) -> UsageError:
    """An error such as "no node has the label 'Prodcut'. Did you mean 'Product'?"."""
    match = nearest(name, known)
    return UsageError(f"{problem} {name!r}." + (f" Did you mean {match!r}?" if match else ""))
