package gpart;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** The YIELD columns. Their meanings are documented with the Python result types. */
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

    public static class Summary {
        public Long nodeCount;
        public Long relationshipCount;
        public Long nodePropertiesWritten;
        public Long nodesMissed;
        public Long nodesEdited;
        public List<Map<String, Object>> leftOut;
        public Long preProcessingMillis;
        public Long computeMillis;
        public Long writeMillis;
        public String device;
        public Map<String, Object> configuration;
    }

    public static class Cut extends Summary {
        public Number edgeCut;
        public Double cutFraction;
        public Double imbalance;
        public List<Long> partSizes;
        public List<Number> partWeights;
        public Double normalizedCut;
        public Double balancedness;
        public Long communicationVolume;
        public Double localPathShare;
        public Number edgeCutWithReplicas;
        public Long replicatedNodeCount;
        public Double storageOverhead;
    }

    public static class Partition extends Cut {
        public String method;
        public Number edgeCutBeforeRefinement;
    }

    public static class Evaluate extends Cut {
        public List<Object> partIds;
        public Long unassignedNodeCount;
    }

    public static class TrainGap extends Summary {
        public String modelName;
        public Long graphCount;
        public List<Double> history;
    }

    public static class Predict extends Summary {
        public List<Object> classes;
    }

    public static class Classify extends Predict {
        public List<String> featureProperties;
        public List<String> relationshipTypes;
        public String metric;
        public Map<String, Object> metrics;
        public List<Map<String, Object>> candidates;
        public List<Map<String, Object>> history;
        public String modelName;
    }

    public static class Sync extends Summary {
        public Long nodesAdded;
        public Long nodesMoved;
        public List<Map<String, Object>> results;
    }

    public static class Estimate {
        public Long nodeCount;
        public Long relationshipCount;
        public String requiredMemory;
        public Long bytesExpected;
        public Long bytesMin;
        public Long bytesMax;
        public Long deviceBytes;
    }

    /** A stream has millions of these, so they are filled without reflection. */
    interface Row {
        void fill(String elementId, Function<String, Object> column);
    }

    public static class PartitionRow implements Row {
        public String nodeId;
        public Long partitionId;

        @Override
        public void fill(String elementId, Function<String, Object> column) {
            nodeId = elementId;
            partitionId = (Long) column.apply("partitionId");
        }
    }

    public static class PredictionRow implements Row {
        public String nodeId;
        public Object predictedClass;
        public Object predictedProbability;

        @Override
        public void fill(String elementId, Function<String, Object> column) {
            nodeId = elementId;
            predictedClass = column.apply("predictedClass");
            predictedProbability = column.apply("predictedProbability");
        }
    }

    public static class Job {
        public String jobId;
        public String operation;
        public String status;
        public String progress;
        public String error;
        public Map<String, Object> result;
    }

    public static class Model {
        public String name;
        public String kind;
        public Long formatVersion;
        public Long sizeBytes;
        public Map<String, Object> description;
    }

    public static class Version {
        public String version;
        public List<String> workerVersions;
    }
}
