// Learn from the people who have a team, and predict one for everybody.
CALL gpart.classify.write({
  nodeLabels: ['Person'],
  targetProperty: 'team',
  writeProperty: 'predictedTeam',
  predictedProbabilityProperty: 'confidence'
})
YIELD metrics
RETURN metrics.test.accuracy AS accuracy, metrics.test.baselineAccuracy AS baseline;

// The least certain are the best ones to label next.
MATCH (p:Person) WHERE p.team IS NULL
RETURN p, p.predictedTeam AS team, p.confidence AS confidence
ORDER BY confidence LIMIT 10;
