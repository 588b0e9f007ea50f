// Cut the people into four even parts.
CALL gpart.partition.write({nodeLabels: ['Person'], parts: 4, writeProperty: 'partitionId'})
YIELD edgeCut, cutFraction, partSizes
RETURN edgeCut, cutFraction, partSizes;

// Which parts have the most relationships between them?
MATCH (a:Person)-[r]->(b:Person)
WHERE a.partitionId <> b.partitionId
RETURN a.partitionId AS source, b.partitionId AS target, count(r) AS relationships
ORDER BY relationships DESC;
