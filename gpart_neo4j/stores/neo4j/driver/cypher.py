"""Building Cypher text: quoting names, and the labels of gpart's own nodes."""

import re
from collections.abc import Iterable

RESULT_LABEL = "GPartResult"
RESULT_CHUNK_LABEL = "GPartResultChunk"
INDEX_LABEL = "GPartIndex"
IMPORT_LABEL = "GPartImport"
MODEL_LABEL = "GPartModel"
MODEL_CHUNK_LABEL = "GPartModelChunk"
SHARD_LABEL = "GPartShard"
SHARD_CHUNK_LABEL = "GPartShardChunk"
JOB_LABEL = "GPartJob"
ROWS_LABEL = "GPartRows"
WORKER_LABEL = "GPartWorker"
OWN_LABELS = (
    RESULT_LABEL,
    RESULT_CHUNK_LABEL,
    INDEX_LABEL,
    IMPORT_LABEL,
    MODEL_LABEL,
    MODEL_CHUNK_LABEL,
    SHARD_LABEL,
    SHARD_CHUNK_LABEL,
    JOB_LABEL,
    ROWS_LABEL,
    WORKER_LABEL,
)


def quote(name: str) -> str:
    # Cypher decodes \uXXXX before it parses, so a backslash could otherwise spell a backtick.
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"


def any_of(names: Iterable[str]) -> str:
    """The `:A|B` of a pattern, or nothing for no names."""
    joined = "|".join(map(quote, names))
    return f":{joined}" if joined else ""


def subquery(text: str) -> str:
    """Wrap a user's query in a `CALL` subquery. The line breaks end a trailing comment."""
    return f"CALL () {{\n{text.strip().rstrip(';')}\n}}"


def is_own_label(label: str) -> bool:
    """Whether a label is reserved for gpart, as `GPartJob` is and `GPartner` is not."""
    return re.match(r"GPart(?![a-z])", label) is not None


def mentions(query: str, name: str) -> bool:
    """Whether `query` has `name` as a whole word."""
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", query) is not None


def mentions_property(query: str, name: str) -> bool:
    """Whether `query` spells `name` as in `n.name`, `{name: 1}` or `n['name']`."""
    word = rf"(?:{re.escape(name)}(?!\w)|{re.escape(quote(name))})"
    pattern = rf"\.\s*{word}|[{{,]\s*{word}\s*:|\[\s*['\"]{re.escape(name)}['\"]\s*\]"
    return re.search(pattern, query) is not None
