// On Neo4j Enterprise, in the system database. Then load shard N into shardN.
CREATE DATABASE shard0 IF NOT EXISTS;
CREATE DATABASE shard1 IF NOT EXISTS;
CREATE COMPOSITE DATABASE sharded IF NOT EXISTS;
CREATE ALIAS sharded.shard0 IF NOT EXISTS FOR DATABASE shard0;
CREATE ALIAS sharded.shard1 IF NOT EXISTS FOR DATABASE shard1;

// In the database sharded: the neighbours of one node. A proxy names the shard that has the rest.
UNWIND graph.names() AS shard
CALL (shard) {
  USE graph.byName(shard)
  MATCH (a:`Event` {`at`: $key})-->(b:`Event`)
  RETURN DISTINCT b.`at` AS key, coalesce('sharded.shard' + b.gpartShard, shard) AS home
}
CALL (key, home) {
  USE graph.byName(home)
  MATCH (b:`Event` {`at`: key})
  RETURN properties(b) AS neighbour
}
RETURN DISTINCT neighbour;
