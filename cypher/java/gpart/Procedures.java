package gpart;

import gpart.Results.*;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.neo4j.graphdb.GraphDatabaseService;
import org.neo4j.graphdb.NotFoundException;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.*;

/**
 * CALL gpart.*. Each procedure only queues a job for a worker and reads its result.
 *
 * <p>A job runs outside the caller's transaction, so a procedure's mode is its permission check:
 * all that queue one are WRITE, even those that leave the graph as it is.
 */
public class Procedures {
    @Context public GraphDatabaseService db;
    @Context public Transaction tx;
    @Context public TerminationGuard guard;

    @Procedure(name = "gpart.partition.write", mode = Mode.WRITE)
    @Description("Cuts the graph into balanced parts, and writes the answer.")
    public Stream<Partition> partitionWrite(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("partition", "write", config, new Partition());
    }

    @Procedure(name = "gpart.partition.stats", mode = Mode.WRITE)
    @Description("Cuts the graph into balanced parts, and returns only the summary.")
    public Stream<Partition> partitionStats(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("partition", "stats", config, new Partition());
    }

    @Procedure(name = "gpart.partition.stream", mode = Mode.WRITE)
    @Description("Cuts the graph into balanced parts, and returns a row per node.")
    public Stream<PartitionRow> partitionStream(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return rows("partition", config, PartitionRow::new);
    }

    @Procedure(name = "gpart.partition.write.estimate", mode = Mode.WRITE)
    @Description("Estimates the memory that gpart.partition.write needs in the worker.")
    public Stream<Estimate> partitionWriteEstimate(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("partition", "estimate", config, new Estimate());
    }

    @Procedure(name = "gpart.classify.write", mode = Mode.WRITE)
    @Description("Trains on the labelled nodes, labels the rest, and writes the answer.")
    public Stream<Classify> classifyWrite(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("classify", "write", config, new Classify());
    }

    @Procedure(name = "gpart.classify.stats", mode = Mode.WRITE)
    @Description("Trains on the labelled nodes, labels the rest, and returns only the summary.")
    public Stream<Classify> classifyStats(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("classify", "stats", config, new Classify());
    }

    @Procedure(name = "gpart.classify.stream", mode = Mode.WRITE)
    @Description("Trains on the labelled nodes, labels the rest, and returns a row per node.")
    public Stream<PredictionRow> classifyStream(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return rows("classify", config, PredictionRow::new);
    }

    @Procedure(name = "gpart.classify.write.estimate", mode = Mode.WRITE)
    @Description("Estimates the memory that gpart.classify.write needs in the worker.")
    public Stream<Estimate> classifyWriteEstimate(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("classify", "estimate", config, new Estimate());
    }

    @Procedure(name = "gpart.predict.write", mode = Mode.WRITE)
    @Description("Labels nodes with a saved classifier, and writes the answer.")
    public Stream<Predict> predictWrite(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("predict", "write", config, new Predict());
    }

    @Procedure(name = "gpart.predict.stats", mode = Mode.WRITE)
    @Description("Labels nodes with a saved classifier, and returns only the summary.")
    public Stream<Predict> predictStats(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("predict", "stats", config, new Predict());
    }

    @Procedure(name = "gpart.predict.stream", mode = Mode.WRITE)
    @Description("Labels nodes with a saved classifier, and returns a row per node.")
    public Stream<PredictionRow> predictStream(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return rows("predict", config, PredictionRow::new);
    }

    @Procedure(name = "gpart.predict.write.estimate", mode = Mode.WRITE)
    @Description("Estimates the memory that gpart.predict.write needs in the worker.")
    public Stream<Estimate> predictWriteEstimate(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("predict", "estimate", config, new Estimate());
    }

    @Procedure(name = "gpart.evaluate", mode = Mode.WRITE)
    @Description("Scores an existing assignment of nodes to parts.")
    public Stream<Evaluate> evaluate(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("evaluate", "stats", config, new Evaluate());
    }

    @Procedure(name = "gpart.trainGap", mode = Mode.WRITE)
    @Description("Trains a GAP model, and saves it in the database.")
    public Stream<TrainGap> trainGap(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("train-gap", "run", config, new TrainGap());
    }

    @Procedure(name = "gpart.sync", mode = Mode.WRITE)
    @Description("Brings written results up to date with the graph.")
    public Stream<Sync> sync(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return summary("sync", "run", config, new Sync());
    }

    @Procedure(name = "gpart.submit", mode = Mode.WRITE)
    @Description("Queues a job, and returns at once.")
    public Stream<Job> submit(
            @Name("operation") String operation,
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
        return listJobs(queue().submit(operation, null, config).jobId());
    }

    @Procedure(name = "gpart.listJobs", mode = Mode.READ)
    @Description("Lists the jobs, or the one with this id.")
    public Stream<Job> listJobs(
            @Name(value = "jobId", defaultValue = "") String jobId) {
        return queue().list(String.valueOf(jobId)).stream().map(Procedures::job);
    }

    @Procedure(name = "gpart.cancel", mode = Mode.WRITE)
    @Description("Cancels a job that has not ended.")
    public Stream<Job> cancel(
            @Name("jobId") String jobId) {
        if (!queue().cancel(String.valueOf(jobId))) {
            throw new GPartException("there is no job with the id '" + jobId + "'.");
        }
        return listJobs(jobId);
    }

    @Procedure(name = "gpart.listModels", mode = Mode.READ)
    @Description("Lists the saved models.")
    public Stream<Model> listModels() {
        String models = "MATCH (m:GPartModel) WHERE NOT m.name CONTAINS ':'"
                + " WITH m ORDER BY m.name RETURN m.name AS name, m.kind AS kind, m.formatVersion AS formatVersion,"
                + " m.sizeBytes AS sizeBytes, m.description AS description";
        return queue().query(models, Map.of()).stream()
                .map(model -> Results.fill(new Model(), parsed(model, "description")));
    }

    @Procedure(name = "gpart.dropModel", mode = Mode.WRITE)
    @Description("Deletes a saved model.")
    public Stream<Model> dropModel(
            @Name("modelName") String modelName) {
        return summary("drop-model", "run", Map.of("modelName", String.valueOf(modelName)), new Model());
    }

    @Procedure(name = "gpart.version", mode = Mode.READ)
    @Description("The plugin's version, and those of the workers that are alive.")
    public Stream<Version> version() {
        Version row = new Version();
        row.version = Procedures.class.getPackage().getImplementationVersion();
        row.workerVersions = queue().workerVersions();
        return Stream.of(row);
    }

    private Queue queue() {
        return new Queue(db, tx, guard);
    }

    private <T> Stream<T> summary(String operation, String mode, Map<String, Object> config, T row) {
        return Stream.of(Results.fill(row, queue().call(operation, mode, config).summary()));
    }

    private <T extends Row> Stream<T> rows(String operation, Map<String, Object> config, Supplier<T> blank) {
        return queue().call(operation, "stream", config).chunks().stream().flatMap(chunk -> {
            Map<String, Object> columns = Json.readMap(chunk);
            List<?> ids = (List<?>) columns.get("id");
            return IntStream.range(0, ids.size())
                    .mapToObj(i -> {
                        String nodeId = elementId((Long) ids.get(i));
                        if (nodeId == null) return null;
                        T row = blank.get();
                        row.fill(nodeId, name -> ((List<?>) columns.get(name)).get(i));
                        return row;
                    })
                    .filter(Objects::nonNull);
        });
    }

    /** The caller's transaction has been open since before the job, so no id has changed hands. */
    @SuppressWarnings("removal")
    private String elementId(long id) {
        try {
            return tx.getNodeById(id).getElementId();
        } catch (NotFoundException deleted) {
            return null;
        }
    }

    /** One job whose result is not JSON must not hide the others. */
    private static Job job(Map<String, Object> row) {
        try {
            return Results.fill(new Job(), parsed(row, "result"));
        } catch (GPartException unreadable) {
            Map<String, Object> values = new HashMap<>(row);
            values.remove("result");
            values.putIfAbsent("error", "its result cannot be read: " + unreadable.getMessage());
            return Results.fill(new Job(), values);
        }
    }

    /** The row, with a map in place of one column's JSON. */
    private static Map<String, Object> parsed(Map<String, Object> row, String column) {
        Map<String, Object> values = new HashMap<>(row);
        values.computeIfPresent(column, (name, json) -> Json.readMap(json));
        return values;
    }
}
