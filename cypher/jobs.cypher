// Is a worker alive? This needs no plugin.
MATCH (w:GPartWorker) WHERE w.aliveUntil > datetime()
RETURN count(w) AS workers;

// Queue a job without waiting for it: with the plugin ...
CALL gpart.submit('partition', {nodeLabels: ['Person'], parts: 2, writeProperty: 'half'})
YIELD jobId
RETURN jobId;

// ... or without, as on Aura.
CREATE (:GPartJob {operation: 'partition', nodeLabels: ['Person'], parts: 4, writeProperty: 'quarter'});

// Repeat this until the status is succeeded, failed or cancelled.
MATCH (j:GPartJob)
RETURN j.jobId AS jobId, j.status AS status, j.progress AS progress, j.error AS error, j.result AS result
ORDER BY j.createdAt;
