"""The id of a database's last committed transaction, which tells whether anything was written.

`SHOW DATABASES` gives no `lastCommittedTxn` on Community, so the id is read from a bookmark. A
bookmark's form is not documented, so callers must also work without the id.
"""

import base64
import re
from collections.abc import Iterable
from typing import NamedTuple

from gpart_neo4j.stores.neo4j.driver.connection import Connection

# In PackStream: a list of pairs of a database's UUID and an integer, and then an empty list.
_INTEGER = rb"(?:[\x00-\x7f]|\xc9.{2}|\xca.{4}|\xcb.{8})"
_SYSTEM_DATABASE = rb"(?:\xcc\x10\x00{15}\x01%b)?" % _INTEGER
_BOOKMARK = re.compile(
    rb"[\x91\x92]%b\xcc\x10(.{16})(%b)%b\x90" % (_SYSTEM_DATABASE, _INTEGER, _SYSTEM_DATABASE), re.S
)


class Commit(NamedTuple):
    """A committed transaction. A database numbers them in order, without gaps."""

    database: str
    number: int

    def __str__(self) -> str:
        return f"{self.database}:{self.number}"

    def next(self) -> "Commit":
        return Commit(self.database, self.number + 1)

    @classmethod
    def from_bookmarks(cls, bookmarks: Iterable[str]) -> "Commit | None":
        """The commit that a session's bookmarks name, if they name exactly one."""
        match [text.partition(":") for text in bookmarks]:
            case [("FB", _, text)] if found := _BOOKMARK.fullmatch(base64.b64decode(text)):
                return cls(found[1].hex(), int.from_bytes(found[2][1:] or found[2]))
        return None


def last_commit(connection: Connection) -> Commit | None:
    """The newest commit, which the connection's later reads see. `None` if it is not known."""
    with connection.session() as session:
        session.execute_read(lambda tx: tx.run("RETURN 1").consume())
        return Commit.from_bookmarks(session.last_bookmarks().raw_values)
