"""The Cypher with which the demo reads its results back."""

SAMPLE = """\
MATCH (d:Digit) WHERE d.digit IS NULL
RETURN d.id AS id, d.partitionId AS part, d.predicted AS predicted,
       round(d.confidence, 2) AS confidence, d.truth AS truth
ORDER BY id LIMIT 5"""

CALL = """\
CALL gpart.evaluate({nodeLabels: ['Digit'], partitionProperty: 'predicted'})
YIELD edgeCut, partSizes"""

HIDDEN_SCORE = """\
MATCH (d:Digit) WHERE d.digit IS NULL
RETURN count(d), count(CASE WHEN d.predicted = d.truth THEN 1 END)"""
