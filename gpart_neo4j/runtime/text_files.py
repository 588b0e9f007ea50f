"""Reading a small text file that a user wrote, such as a workload or an env file."""

import re
from pathlib import Path

from gpart_neo4j.errors import UsageError


def read_utf8(path: Path) -> str:
    """A file's text, as `decode_utf8` gives it."""
    return decode_utf8(path.read_bytes(), str(path))


def decode_utf8(content: bytes, name: str) -> str:
    """The text of the file `name`, with plain line ends and no byte order mark."""
    not_utf8 = UsageError(f"{name} is not UTF-8, so save it again in that encoding.")
    if b"\0" in content:  # UTF-16 without a byte order mark would pass for UTF-8.
        raise not_utf8
    try:
        return re.sub("\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise not_utf8 from None  # The cause holds the file's bytes, and so perhaps a password.
