"""Cypher text in a form that regular expressions can search safely.

In *masked* text every name is one ASCII word, and there are no strings, comments or line breaks.
So a bracket or a keyword in it is always syntax, and never part of a user's name or value.
"""

import re

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.stores.neo4j.driver import cypher

STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
COMMENT = r"//[^\n\r]*|/\*.*?\*/"
QUOTED_NAME = r"`(?:[^`]|``)*`"
WORD = r"(?:(?!\s)[\w\x80-\U0010ffff])+"
UNKNOWN_VALUE = "$autostring"
"""What a string becomes. A plan gives such a name to each literal whose value it leaves out."""

_PREFIX = "_masked_"
_TOKEN = re.compile(
    rf"(?P<string>{STRING})|(?P<comment>{COMMENT})|(?P<quoted>{QUOTED_NAME})|(?P<word>{WORD})", re.S
)
_CASE = r"(?<![\w.:$|&!])(?:CASE(?= )|(?<= )END\b)"
_CLOSERS = {")", "]", "}", "END"}


def mask(text: str, line_break: str = " ") -> str:
    def replace(token: re.Match[str]) -> str:
        match token.lastgroup:
            case "string":
                return UNKNOWN_VALUE
            case "comment":
                return " "
            case "quoted":
                return mask_name(token[0][1:-1].replace("``", "`"))
        return token[0] if token[0].isascii() and token[0][0].isdigit() else mask_name(token[0])

    return " ".join(_TOKEN.sub(replace, text).replace("\n", line_break).split())


def mask_name(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier() and _PREFIX not in name
    return name if is_plain else _PREFIX + name.encode().hex()


def unmask_name(word: str) -> str:
    if not word.startswith(_PREFIX):
        return word
    name = bytes.fromhex(word.removeprefix(_PREFIX)).decode()
    if "\\" in name:  # Versions of Neo4j differ in whether a plan escapes it.
        raise unreadable(name)
    return name


def unmask(text: str) -> str:
    """Masked text as Cypher that can run."""
    return re.sub(rf"{_PREFIX}\w*", lambda word: cypher.quote(unmask_name(word[0])), text)


def split(text: str, separator: str) -> list[str]:
    """Split masked text at a regular expression, but not inside brackets or a `CASE`."""
    pieces, start, depth = [], 0, 0
    for token in re.finditer(rf"(?P<separator>{separator})|[][(){{}}]|{_CASE}", text):
        if token["separator"] is None:
            depth += -1 if token[0] in _CLOSERS else 1
        elif not depth:
            pieces.append(text[start : token.start()])
            start = token.end()
    return [piece for each in (*pieces, text[start:]) if (piece := each.strip())]


def closing(text: str, start: int) -> int:
    """The position of the first bracket that closes one opened before `start`, or the length."""
    depth = 0
    for bracket in re.compile(r"[][(){}]").finditer(text, start):
        depth += -1 if bracket[0] in _CLOSERS else 1
        if depth < 0:
            return bracket.start()
    return len(text)


def conjuncts(predicate: str) -> list[str]:
    """The conditions that must all hold for a masked predicate to hold."""
    if predicate.startswith("(") and closing(predicate, 1) == len(predicate) - 1:
        return conjuncts(predicate[1:-1].strip())
    if len(parts := split(predicate, " AND ")) < 2 or len(split(predicate, " X?OR ")) > 1:
        return [predicate] if predicate else []
    return [each for part in parts for each in conjuncts(part)]


def unreadable(text: str) -> RefusedError:
    shown = re.sub(r"\$_gpart_literal\d+", "...", text)
    return RefusedError(
        f"gpart cannot tell what this part of the query's plan reads: {shown!r}. Write it as a "
        "plain MATCH, or run the query on the source."
    )


def parse(pattern: str, text: str) -> re.Match[str]:
    """Match the whole of a plan's masked text, or refuse the query."""
    if not (found := re.fullmatch(pattern, text)):
        raise unreadable(unmask(text))
    return found
