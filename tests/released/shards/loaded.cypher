CREATE CONSTRAINT person_id FOR (n:Person) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT tag_name FOR (n:Tag) REQUIRE n.name IS UNIQUE;
CREATE CONSTRAINT event_at FOR (n:Event) REQUIRE n.at IS UNIQUE;
CREATE INDEX person_name FOR (n:Person) ON (n.name);
CREATE (n0:GPartShard {exportId: '3c1b2cc2fc1e4b38a49ea9eb0e208e88', exportedAt: '2027-01-04T18:46:30.575518+00:00', formatVersion: 1, partitionProperty: 'part', shard: 0, source: '753D7D1204ECEA5B749D1E8C6CAD475F3461DFAE6BE3E72BFD5E5FF85EA60DDA', state: 'finished', token: '123e23afa5564a64ac21f13a50c3aafe', writtenAt: datetime('2027-01-04T18:46:32.628Z')})
CREATE (n1:Person:GPartProxy {gpartShard: 1, id: 0})
CREATE (n2:Person {id: 4, name: 'p4', part: 0})
CREATE (n3:Person {id: 6, name: 'p6', part: 0})
CREATE (n4:Person {id: 7, name: 'p7', part: 0})
CREATE (n5:Person:Author {born: date('0987-03-02'), desk: point({x: 1.5, y: -2.0, z: 1.0E-9, crs: 'cartesian-3d'}), home: point({x: 8.6, y: 50.1, crs: 'wgs-84'}), id: 5, joined: localdatetime('2024-02-29T01:02:03.12'), landed: datetime('2024-01-15T13:00:00-03:30[America/St_Johns]'), name: 'p5', part: 0, seen: [datetime('2024-01-01T00:00:00Z'), datetime('2024-01-01T00:00:00Z[UTC]'), datetime('2024-01-01T00:00:00+05:45'), datetime('2024-01-01T00:00:00-03:30'), datetime('2023-10-29T02:30:00+01:00[Europe/Berlin]'), datetime('2050-07-01T12:00:00+02:00[Europe/Berlin]'), datetime('1880-01-01T12:08:00[America/New_York]')], sleeps: localtime('00:00:00'), waited: duration('P1Y2M-3DT-0.999999995S'), wakes: time('06:30:00.000000007-03:30')})
CREATE (n6:Tag {name: 'x', part: 0, rank: 1.0})
CREATE (n7:Tag:GPartReplica {gpartShard: 1, name: 'y', part: 1})
CREATE (n8:Note {gpartKey: 'd93033d7-5bf8-4b84-ac52-25a057463fbf', part: 0, text: 'a "b"'})
CREATE (n9:Event {at: datetime('2025-01-01T01:00:00-03:30[America/St_Johns]'), part: 0})
CREATE (n2)-[:LIKES {}]->(n6)
CREATE (n5)-[:LIKES {}]->(n6)
CREATE (n3)-[:LIKES {}]->(n6)
CREATE (n4)-[:LIKES {}]->(n6)
CREATE (n2)-[:KNOWS {}]->(n5)
CREATE (n5)-[:KNOWS {}]->(n3)
CREATE (n3)-[:KNOWS {}]->(n4)
CREATE (n4)-[:KNOWS {}]->(n1)
CREATE (n4)-[:KNOWS {}]->(n2)
CREATE (n5)-[:ATTENDED {}]->(n9)
CREATE (n5)-[:WROTE {at: datetime('2024-07-15T13:00:00-02:30[America/St_Johns]')}]->(n8)
CREATE (n6)-[:ISA {}]->(n7);
