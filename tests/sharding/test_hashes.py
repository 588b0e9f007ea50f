from gpart_neo4j.graph.entities import Node, Relationship
from gpart_neo4j.sharding.hashes import node_hashes, relationship_hashes


def test_the_hashes_that_loaded_shards_have_stored_never_change():
    node = Node('["A","id",1]', '["A"]', '{"id":1}')
    relationship = Relationship(2**62, "É", -5, '{"w":0.5}')
    assert node_hashes([node]).tolist() == [2293669001170584044]
    assert relationship_hashes([relationship]).tolist() == [-4160348236435238197]
