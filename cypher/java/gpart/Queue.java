package gpart;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.neo4j.graphdb.GraphDatabaseService;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.NotFoundException;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.TerminationGuard;

/**
 * The job nodes. They are changed in transactions of their own, since a worker could not see the
 * caller's until it ended. A read without a job's lock can see half of a commit, so it decides nothing.
 */
final class Queue {
    private static final String JOB = "MATCH (j:GPartJob) WHERE elementId(j) = $node ";
    private static final List<Object> ENDED = List.of("succeeded", "failed", "cancelled");
    private static final String OPEN = "NOT coalesce(j.status, 'queued') IN " + Json.write(ENDED);
    private static final String LIVE_WORKER = "MATCH (w:GPartWorker) WHERE w.aliveUntil > datetime() ";
    private static final long CHECK_MILLIS = 1000;
    /** Long enough for a worker to start, or to come back after the server has restarted. */
    private static final long MILLIS_WITHOUT_WORKER = 3000;
    /** How many checks in a row a worker may wait for a lock whose holder this user cannot see. */
    private static final int MAX_UNEXPLAINED_WAITS = 10;

    private final GraphDatabaseService db;
    private final Transaction caller;
    private final TerminationGuard guard;
    private final UUID marker = UUID.randomUUID();
    private int unexplainedWaits;

    Queue(GraphDatabaseService db, Transaction caller, TerminationGuard guard) {
        this.db = db;
        this.caller = caller;
        this.guard = guard;
    }

    /** The outcome of a finished job: its summary and, for a stream, its rows in chunks of columns. */
    record Answer(Map<String, Object> summary, List<Chunk> chunks) {}

    List<Map<String, Object>> query(String cypher, Map<String, Object> parameters) {
        return db.executeTransactionally(cypher, parameters, result -> result.stream().toList());
    }

    /** A job's id, and its node's element id, which is not reused while the caller's transaction is open. */
    record Submitted(String jobId, String node) {}

    Submitted submit(String operation, String mode, Map<String, Object> config) {
        String id = UUID.randomUUID().toString();
        Map<String, Object> job = new HashMap<>();
        job.put("jobId", id);
        job.put("operation", operation);
        job.put("mode", mode);
        job.put("config", Json.write(config));
        String create = "CREATE (j:GPartJob) SET j = $job, j.status = 'queued', j.createdAt = datetime(),"
                + " j.awaitedAt = CASE WHEN j.mode IS NOT NULL THEN datetime() END RETURN elementId(j) AS node";
        return new Submitted(id, (String) query(create, Map.of("job", job)).get(0).get("node"));
    }

    /** Runs a job and removes it. The job is removed even after an error, which stops its writes. */
    Answer call(String operation, String mode, Map<String, Object> config) {
        Submitted submitted = submit(operation, mode, config);
        Map<String, Object> job = Map.of("id", submitted.jobId(), "node", submitted.node());
        try {
            Answer answer;
            do {
                await(job);
            } while ((answer = answer(job)) == null);
            return answer;
        } finally {
            // The job first: its lock waits for a chunk that is still being written.
            query(JOB + "DETACH DELETE j", job);
            query("MATCH (c:GPartRows {jobId: $id}) DELETE c", job);
        }
    }

    /** The jobs with this id, or with "" all of them. Anyone may have written their properties. */
    List<Map<String, Object>> list(String id) {
        // The status is read first, since a worker writes it last.
        return query(
                "MATCH (j:GPartJob) WHERE $id IN ['', toStringOrNull(j.jobId)] WITH j ORDER BY j.createdAt, id(j)"
                        + " WITH j, toStringOrNull(coalesce(j.status, 'queued')) AS status"
                        + " RETURN status, toStringOrNull(j.jobId) AS jobId, toStringOrNull(j.operation) AS operation,"
                        + " toStringOrNull(j.progress) AS progress, toStringOrNull(j.error) AS error, j.result AS result",
                Map.of("id", id));
    }

    /** Cancels the open jobs that have this id, and says whether any job has it. */
    boolean cancel(String id) {
        String cancel = "MATCH (j:GPartJob) WHERE coalesce(toStringOrNull(j.jobId), $id) = $id WITH j ORDER BY id(j)"
                + " SET j.changedAt = datetime() WITH j WHERE toStringOrNull(j.jobId) = $id"
                + " SET (CASE WHEN " + OPEN + " THEN j END).status = 'cancelled' RETURN 1";
        return !query(cancel, Map.of("id", id)).isEmpty();
    }

    List<String> workerVersions() {
        return query(LIVE_WORKER + "RETURN toStringOrNull(w.version) AS v", Map.of()).stream()
                .map(row -> (String) row.get("v"))
                .toList();
    }

    /** Returns once the job seems to have ended, or to be gone. */
    private void await(Map<String, Object> job) {
        long start = System.currentTimeMillis(), checked = start, workerSeen = start;
        while (seemsOpen((String) job.get("node"))) {
            guard.check();
            long now = System.currentTimeMillis();
            if (now - checked >= CHECK_MILLIS) {
                checked = now;
                workerSeen = workerVersions().isEmpty() ? workerSeen : now;
                if (now - workerSeen >= MILLIS_WITHOUT_WORKER) {
                    throw new GPartException("no worker is alive. Start one with: gpart worker");
                }
                requireNotBlocking();
                query(JOB + "SET j.awaitedAt = datetime()", job);
            }
            pause(Math.min(20, 2 + (now - start) / 300));
        }
    }

    /** Without Cypher, so that asking often takes little from the job. */
    private boolean seemsOpen(String node) {
        try (Transaction tx = db.beginTx()) {
            return !ENDED.contains(tx.getNodeByElementId(node).getProperty("status", "queued"));
        } catch (NotFoundException deleted) {
            return false;
        }
    }

    /** The outcome of the job, or null if it is still open. Its lock also keeps its rows from being cleared. */
    private Answer answer(Map<String, Object> job) {
        try (Transaction tx = db.beginTx()) {
            String read = JOB + "SET j.awaitedAt = datetime() WITH j RETURN " + OPEN + " AS open, j.status AS status,"
                    + " toStringOrNull(j.error) AS error, j.result AS result,"
                    + " COLLECT { MATCH (c:GPartRows {claim: j.claim}) RETURN c ORDER BY c.offset } AS chunks";
            List<Map<String, Object>> found = tx.execute(read, job).stream().toList();
            if (found.isEmpty()) throw new GPartException("the job was deleted.");
            Map<String, Object> row = found.get(0);
            if ((Boolean) row.get("open")) return null;
            if ("cancelled".equals(row.get("status"))) throw new GPartException("the job was cancelled.");
            if ("failed".equals(row.get("status"))) {
                throw new GPartException(Objects.toString(row.get("error"), "the job was marked as failed."));
            }
            List<?> chunks = (List<?>) row.get("chunks");
            return new Answer(
                    Json.readMap(row.get("result")),
                    chunks.stream().map(chunk -> new Chunk(((Node) chunk).getAllProperties())).toList());
        }
    }

    /** Neo4j cannot see this deadlock, since the caller waits here and not on a lock. */
    private void requireNotBlocking() {
        List<Map<String, Object>> blocked = query(
                "SHOW TRANSACTIONS YIELD transactionId, status, metaData WHERE status STARTS WITH 'Blocked'"
                        + " RETURN transactionId AS id, status, metaData.app AS app",
                Map.of());
        // Without the SHOW TRANSACTION privilege, only the worker can tell that it waits, and not for whom.
        boolean unexplained = blocked.stream().noneMatch(row -> "gpart".equals(row.get("app")))
                && !query(LIVE_WORKER + "AND w.waitsForLock = true RETURN 1", Map.of()).isEmpty();
        unexplainedWaits = unexplained ? unexplainedWaits + 1 : 0;
        if (unexplainedWaits >= MAX_UNEXPLAINED_WAITS && (Long) aboutCaller().get("activeLockCount") > 0) {
            throw new GPartException(
                    "the worker is waiting for a lock, and this transaction holds locks. Commit it before calling gpart.");
        }
        if (blocked.isEmpty()) return;
        List<Object> waitingForCaller = new ArrayList<>(List.of(aboutCaller().get("transactionId")));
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

    /** A transaction can find itself only by looking for a query that it is running. */
    private Map<String, Object> aboutCaller() {
        String find = "SHOW TRANSACTIONS YIELD transactionId, activeLockCount, currentQuery"
                + " WHERE currentQuery CONTAINS '" + marker + "' RETURN transactionId, activeLockCount";
        return caller.execute(find).stream().toList().get(0);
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
