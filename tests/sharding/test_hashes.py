import numpy as np
import pyarrow as pa

from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.graph.properties import Properties
from gpart_neo4j.sharding.hashes import node_hashes, relationship_hashes


def test_the_hashes_that_loaded_shards_have_stored_never_change():
    values = [1, 0.5, "É", True, [1], [0.5], ["a", ""], {"date": "2024-01-31"}]
    properties = Properties.from_maps([dict(zip("abcdefgh", values, strict=True))])
    nodes = Nodes.of(pa.array(['["A"]']), properties, KeyRules.from_pairs([("A", "a")]))
    relationships = Relationships(nodes.keys, pa.array(["É"]), np.array([-5]), properties)
    assert [*nodes.keys, *node_hashes(nodes), *relationship_hashes(relationships)] == [
        4386157208494496578,
        -4165403165187622763,
        6445182994665113229,
    ]
