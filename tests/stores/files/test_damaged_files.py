"""Whatever happens to a file, it gives a graph or a UsageError."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import UsageError
from tests.graph_files import folder, nodes_of, read

SAMPLES = {
    "metis": {"g.graph": "% mesh\n3 2 011 2\n1 2 2 5\n3 4 1 5 3 1\n0 0 2 1\n"},
    "matrix-market": {
        "m.mtx": "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 .5\n3 3 1\n"
    },
    "dense": {"m.mtx": "%%MatrixMarket matrix array real general\n2 1\n.5\n0\n"},
    "graphml": {
        "g.graphml": '<?xml version="1.0" encoding="UTF-8"?><graphml><key id="k" for="node" attr.type="int">'
        '<default>1</default></key><key id="l" attr.list="long"/><graph><node id="a" labels=":A">'
        '<data key="k">2</data><data key="l">[1]</data><data key="y"><NodeLabel>x</NodeLabel></data></node>'
        '<edge source="a" target="a"><data key="label">R</data></edge></graph></graphml>'
    },
    "neo4j-admin": {
        "import.args": "--nodes=A=h.csv,n.csv --relationships=R=r.csv --delimiter=, --id-type=integer",
        "h.csv": "k:ID(S){label:A},:LABEL,v:int[],t:datetime{timezone:UTC},d:date,x:IGNORE\n",
        "n.csv": '1,B;C,"1;2",2024-01-31T10:00,2024-01-31,x\n2,,,,,\n',
        "r.csv": ":START_ID(S),:END_ID(S),:TYPE,w:float\n1,2,,0.5\n",
    },
    "neptune": {
        "v.csv": "~id,~label,n:String[]\na,A,x\\;y\n",
        "e.csv": "~id,~from,~to,~label\ne,a,a,R\n",
    },
    "apoc-csv": {
        "all.csv": '"_id","_labels","n","_start","_end","_type","n"\n"0",":A","1",,,,\n,,,"0","0","R","[1]"\n'
    },
    "apoc-json": {
        "all.json": '{"type":"node","id":"0","labels":["A"],"properties":{"n":[1],"p":{"x":1}}}\n'
        '{"type":"node","id":"1","labels":["A"],"properties":{"n":"a"}}\n'
        '{"type":"relationship","label":"R","start":{"id":"0"},"end":{"id":"1"}}\n'
    },
    "ogb": {
        "raw/num-node-list.csv": "2\n",
        "raw/num-edge-list.csv": "1\n",
        "raw/edge.csv": "0,1\n",
        "raw/node-feat.csv": "1,.5\n2,3\n",
        **{
            f"split/a/{name}.csv": text
            for name, text in {"train": "0\n", "valid": "1\n", "test": ""}.items()
        },
    },
}
WORDS = [
    b"",
    b"\n",
    b"0",
    b"-1",
    b"1e999",
    b"9" * 12,
    b"9" * 30,
    b"null",
    b"[]",
    b"\\ud800",
    b"\xff",
    b"\0",
]


@pytest.mark.parametrize("layout", SAMPLES)
@given(data=st.data())
def test_a_damaged_file_gives_a_graph_or_a_message(layout, data):
    with tempfile.TemporaryDirectory() as scratch:
        path = folder(Path(scratch), SAMPLES[layout]) / data.draw(
            st.sampled_from([*SAMPLES[layout]])
        )
        words = re.findall(rb"\w+|\W|\Z", path.read_bytes())
        others = st.sampled_from(WORDS) | st.sampled_from([*words]) | st.binary(max_size=3)
        for at, word in data.draw(
            st.lists(st.tuples(st.integers(0, len(words) - 1), others), max_size=3)
        ):
            words[at] = word
        is_damaged = b"".join(words) != path.read_bytes()
        path.write_bytes(b"".join(words))
        try:
            assert nodes_of(read(Path(scratch)))
        except UsageError:
            assert is_damaged
