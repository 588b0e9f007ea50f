package gpart;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.neo4j.graphdb.GraphDatabaseService;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.TerminationGuard;

/**
 * The job nodes. They are changed in transactions of their own, since a worker could not see the
 * caller's until it ended.
 */
final class Queue {
    private static final String JOB = "MATCH (j:GPartJob {jobId: $id}) ";
    private static final long CHECK_MILLIS = 1000;
    /** Long enough for a worker to start, or to come back after the server has restarted. */
    private static final long MILLIS_WITHOUT_WORKER = 3000;

    private final GraphDatabaseService db;
    private final Transaction caller;
    private final TerminationGuard guard;
    private String callerId;

    Queue(GraphDatabaseService db, Transaction caller, TerminationGuard guard) {
        this.db = db;
        this.caller = caller;
        this.guard = guard;
    }

    /** What a finished job left: its summary and, for a stream, its rows in chunks of columns. */
    record Answer(Map<String, Object> summary, List<Object> chunks) {}

    List<Map<String, Object>> query(String cypher, Map<String, Object> parameters) {
        return db.executeTransactionally(cypher, parameters, result -> result.stream().toList());
    }

    String submit(String operation, String mode, Map<String, Object> config) {
        Map<String, Object> job = new HashMap<>();
        job.put("jobId", UUID.randomUUID().toString());
        job.put("operation", operation);
        job.put("mode", mode);
        job.put("config", Json.write(config));
        query(
                "CREATE (j:GPartJob) SET j = $job, j.status = 'queued', j.createdAt = datetime(),"
                        + " j.awaitedAt = CASE WHEN j.mode IS NOT NULL THEN datetime() END",
                Map.of("job", job));
        return (String) job.get("jobId");
    }

    /** Runs a job and removes it. However this ends, a job that is gone writes no more. */
    Answer call(String operation, String mode, Map<String, Object> config) {
        String id = submit(operation, mode, config);
        try {
            Map<String, Object> job = await(id);
            if (!"succeeded".equals(job.get("status"))) {
                throw new GPartException((String) job.getOrDefault("error", "the job was cancelled."));
            }
            List<Object> chunks = new ArrayList<>();
            query("MATCH (c:GPartRows {claim: $claim}) RETURN c.columns AS json ORDER BY c.offset", job)
                    .forEach(row -> chunks.add(row.get("json")));
            return new Answer(Json.readMap(job.get("result")), chunks);
        } finally {
            // The job first: its lock waits for a chunk that is still being written.
            query(JOB + "DETACH DELETE j", Map.of("id", id));
            query("MATCH (c:GPartRows {jobId: $id}) DELETE c", Map.of("id", id));
        }
    }

    List<String> workerVersions() {
        return query("MATCH (w:GPartWorker) WHERE w.aliveUntil > datetime() RETURN w.version AS v", Map.of())
                .stream()
                .map(row -> (String) row.get("v"))
                .toList();
    }

    @SuppressWarnings("unchecked")
    private Map<String, Object> await(String id) {
        long start = System.currentTimeMillis(), checked = start, workerSeen = start;
        while (true) {
            guard.check();
            List<Map<String, Object>> found = query(JOB + "RETURN properties(j) AS j", Map.of("id", id));
            if (found.isEmpty()) throw new GPartException("the job was deleted.");
            Map<String, Object> job = (Map<String, Object>) found.get(0).get("j");
            if (!List.of("queued", "running").contains(job.get("status"))) return job;

            long now = System.currentTimeMillis();
            if (now - checked >= CHECK_MILLIS) {
                checked = now;
                workerSeen = workerVersions().isEmpty() ? workerSeen : now;
                if (now - workerSeen >= MILLIS_WITHOUT_WORKER) {
                    throw new GPartException("no worker is alive. Start one with: gpart worker");
                }
                requireNotBlocking();
                query(JOB + "SET j.awaitedAt = datetime()", Map.of("id", id));
            }
            pause(Math.min(50, 5 + (now - start) / 50));
        }
    }

    /** Neo4j cannot see this deadlock, since the caller waits here and not on a lock. */
    private void requireNotBlocking() {
        List<Map<String, Object>> blocked = query(
                "SHOW TRANSACTIONS YIELD transactionId, status, metaData WHERE status STARTS WITH 'Blocked'"
                        + " RETURN transactionId AS id, status, metaData.app AS app",
                Map.of());
        if (blocked.isEmpty()) return;
        List<Object> waitingForCaller = new ArrayList<>(List.of(callerId()));
        for (int i = 0; i < waitingForCaller.size(); i++) {
            for (Map<String, Object> row : blocked) {
                List<String> holders = List.of(((String) row.get("status")).split("[\\[\\], ]+"));
                if (!holders.contains(waitingForCaller.get(i)) || waitingForCaller.contains(row.get("id"))) {
                    continue;
                }
                if ("gpart".equals(row.get("app"))) {
                    throw new GPartException(
                            "this transaction holds locks that the job needs. Commit it before calling gpart.");
                }
                waitingForCaller.add(row.get("id"));
            }
        }
    }

    /** A transaction can learn its id only by looking for a query that it is running. */
    private String callerId() {
        if (callerId == null) {
            String find = "SHOW TRANSACTIONS YIELD transactionId, currentQuery WHERE currentQuery CONTAINS '"
                    + UUID.randomUUID() + "' RETURN transactionId";
            callerId = (String) caller.execute(find).stream().toList().get(0).get("transactionId");
        }
        return callerId;
    }

    private static void pause(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new GPartException("the call was interrupted.");
        }
    }
}
