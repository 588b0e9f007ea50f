package gpart;

import gpart.Operations.ModelInfo;
import gpart.Results.*;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.neo4j.procedure.*;

/** The procedures on jobs and models. Those that run operations are generated, as Operations. */
public class Procedures extends Calls {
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
    public Stream<ModelInfo> listModels() {
        String models = "MATCH (m:GPartModel) WHERE NOT m.name CONTAINS ':'"
                + " WITH m ORDER BY m.name RETURN m.name AS name, m.kind AS kind, m.formatVersion AS formatVersion,"
                + " m.sizeBytes AS sizeBytes, m.description AS description";
        return queue().query(models, Map.of()).stream()
                .map(model -> Results.fill(new ModelInfo(), parsed(model, "description")));
    }

    @Procedure(name = "gpart.dropModel", mode = Mode.WRITE)
    @Description("Deletes a saved model.")
    public Stream<ModelInfo> dropModel(
            @Name("modelName") String modelName) {
        return summary("drop-model", "run", Map.of("modelName", String.valueOf(modelName)), new ModelInfo());
    }

    @Procedure(name = "gpart.version", mode = Mode.READ)
    @Description("The plugin's version, and those of the workers that are alive.")
    public Stream<Version> version() {
        Version row = new Version();
        row.version = Procedures.class.getPackage().getImplementationVersion();
        row.workerVersions = queue().workerVersions();
        return Stream.of(row);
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
