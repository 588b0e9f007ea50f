package gpart;

import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.neo4j.graphdb.GraphDatabaseService;
import org.neo4j.graphdb.NotFoundException;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.Context;
import org.neo4j.procedure.TerminationGuard;

/**
 * What every CALL gpart.* does: it queues a job for a worker, and reads the result.
 *
 * <p>A job runs outside the caller's transaction, so a procedure's mode is its permission check:
 * all that queue one are WRITE, even those that leave the graph as it is.
 */
public abstract class Calls {
    @Context public GraphDatabaseService db;
    @Context public Transaction tx;
    @Context public TerminationGuard guard;

    Queue queue() {
        return new Queue(db, tx, guard);
    }

    <T> Stream<T> summary(String operation, String mode, Map<String, Object> config, T row) {
        return Stream.of(Results.fill(row, queue().call(operation, mode, config).summary()));
    }

    /** The columns named by {@code ends} hold node ids. A row with a deleted node is skipped. */
    <T extends Results.Row> Stream<T> rows(
            String operation, Map<String, Object> config, Supplier<T> blank, String... ends) {
        return queue().call(operation, "stream", config).chunks().stream()
                .flatMap(chunk -> IntStream.range(0, chunk.rowCount).mapToObj(i -> {
                    String[] ids = new String[ends.length];
                    for (int end = 0; end < ends.length; end++) {
                        ids[end] = elementId((Long) chunk.get(ends[end], i));
                        if (ids[end] == null) return null;
                    }
                    T row = blank.get();
                    row.fill(ids, name -> chunk.get(name, i));
                    return row;
                }))
                .filter(Objects::nonNull);
    }

    /** The caller's transaction has been open since before the job, so no id has been reused. */
    @SuppressWarnings("removal")
    private String elementId(long id) {
        try {
            return tx.getNodeById(id).getElementId();
        } catch (NotFoundException deleted) {
            return null;
        }
    }
}
