package gpart;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Helpers that fill in YIELD columns, and the record classes that are not generated from Python. */
public final class Results {
    private Results() {}

    /** Copies each of the row's fields from the entry of the same name. */
    static <T> T fill(T row, Map<String, Object> values) {
        for (Field field : row.getClass().getFields()) {
            try {
                field.set(row, values.get(field.getName()));
            } catch (IllegalAccessException | IllegalArgumentException error) {
                throw new GPartException(
                        "the plugin cannot read '" + field.getName() + "'. Run gpart plugin install again.");
            }
        }
        return row;
    }

    /** A stream has millions of these, so they are filled without reflection. */
    interface Row {
        void fill(String[] elementIds, Function<String, Object> column);
    }

    public static class Job {
        public String jobId;
        public String operation;
        public String status;
        public String progress;
        public String error;
        public Map<String, Object> result;
    }

    public static class Version {
        public String version;
        public List<String> workerVersions;
    }
}
