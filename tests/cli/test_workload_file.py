"""Workload files, and the encoding of the text files that are not graphs."""

import random

import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.cli import workload
from gpart_neo4j.stores.neo4j.driver.address import Address


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "w.cypher").write_bytes(text.encode())
        return workload.read(None, None, tmp_path / "w.cypher")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "RETURN 1; // frequency: 100\nRETURN 2; // frequency: 7\n",
        "\ufeffRETURN 1;\t// frequency: 100\r\nRETURN 2; /* rare */ // frequency: 7",
        "// frequency: 100\nRETURN 1;\n// frequency: 7\nRETURN 2;\n/* The end; at last. */",
        "RETURN 1; // frequency: 100\n// frequency: 7\nRETURN 2",
        "RETURN 1 // frequency: 100\n; RETURN 2 // frequency: 7",
        "RETURN 1, ';// frequency: 3'; // frequency: 100\nRETURN 2; // frequency: 7",
    ],
)
def test_a_frequency_belongs_to_the_query_that_it_stands_by(read, text):
    first, second = read(text)
    assert (first["frequency"], second["frequency"]) == ("100", "7")
    assert "RETURN 1" in first["query"]
    assert "RETURN 2" in second["query"]


def test_parameters_may_follow_the_semicolon_too(read):
    entries = read('RETURN $a; // parameters: {"a": 1}\nRETURN 2;')
    assert [entry.get("parameters") for entry in entries] == [[{"a": 1}], None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("RETURN 1;\n// frequency: 9\nRETURN 2;\n// frequency: 1\n", "line 4: no query follows"),
        ("// frequency: 9\nRETURN 1; // frequency: 1", "two frequencies, on lines 1 and 2"),
        ("\n// parameters: {id: 1}\nRETURN 1;", "line 2, has invalid JSON"),
    ],
)
def test_a_comment_that_cannot_be_applied_is_refused_with_its_line(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_any_text_gives_queries_or_a_refusal(read):
    rng, counts = random.Random(0), set()
    pieces = [*"'\"`;\n\r\\ /{[", "//", "/*", "*/", "// frequency: ", "// parameters: ", "1"]
    for _ in range(500):
        try:
            counts.add(len(read("".join(rng.choices(pieces, k=12)))))
        except UsageError:
            counts.add(None)
    assert counts >= {None, 0, 1, 2}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "words",
    [
        ("partition", "--parts", 2, "--env-file"),
        ("partition", "--parts", 2, "--graph", ".", "--workload"),
        ("shard", "query", "RETURN 1", "--to"),
        ("shard", "query", "--to", "nowhere://", "--file"),
    ],
    ids=lambda words: words[-1],
)
def test_a_text_file_that_is_not_utf8_is_refused_in_a_sentence(cli, tmp_path, words, encoding):
    (tmp_path / "file").write_text("NEO4J_URI=nowhere://\nNEO4J_PASSWORD=sécret\n", encoding)
    result = cli(*words, tmp_path / "file")
    (line,) = result.output.splitlines()
    assert (result.exit_code, "is not UTF-8" in line, "cret" in line) == (2, True, False)


def test_an_env_file_may_start_with_a_byte_order_mark(tmp_path):
    (tmp_path / "env").write_bytes("\ufeffNEO4J_URI=nowhere://\r\nNEO4J_PASSWORD=é$x\r\n".encode())
    address = Address.resolve(env_file=tmp_path / "env")
    assert (address.uri, address.auth) == ("nowhere://", ("neo4j", "é$x"))
