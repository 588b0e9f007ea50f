package gpart;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Some of a stream's rows, as packed columns. gpart_neo4j.worker.packing describes the format. */
final class Chunk {
    final int rowCount;

    private final ByteBuffer content;
    private final Map<String, IntFunction<Object>> columns = new HashMap<>();

    /** From the properties of a GPartRows node. */
    Chunk(Map<String, Object> stored) {
        if (!(stored.get("bytes") instanceof byte[] bytes)) {
            throw new GPartException("the worker is older than the plugin. Upgrade the worker.");
        }
        content = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        Map<String, Object> layout = Json.readMap(stored.get("layout"));
        rowCount = integer(layout.get("rowCount"));
        ((Map<?, ?>) layout.get("columns")).forEach((name, about) -> columns.put((String) name, column((Map<?, ?>) about)));
    }

    /** A cell, or null if the chunk has no such column. */
    Object get(String name, int row) {
        IntFunction<Object> column = columns.get(name);
        return column == null ? null : column.apply(row);
    }

    private IntFunction<Object> column(Map<?, ?> about) {
        IntFunction<Object> numbers = numbers((String) about.get("type"), integer(about.get("start")));
        if (about.get("values") instanceof List<?> values) return row -> values.get(integer(numbers.apply(row)));
        if (!about.containsKey("width")) return numbers;
        int width = integer(about.get("width"));
        return row -> IntStream.range(row * width, (row + 1) * width).mapToObj(numbers).toList();
    }

    private IntFunction<Object> numbers(String type, int start) {
        return switch (type) {
            case "i1" -> i -> (long) content.get(start + i);
            case "i2" -> i -> (long) content.getShort(start + 2 * i);
            case "i4" -> i -> (long) content.getInt(start + 4 * i);
            case "i8" -> i -> content.getLong(start + 8 * i);
            case "f4" -> i -> finite(content.getFloat(start + 4 * i));
            case "f8" -> i -> finite(content.getDouble(start + 8 * i));
            default -> throw new GPartException("the plugin cannot read these rows. Run gpart plugin install again.");
        };
    }

    /** NaN stands for a missing number. */
    private static Double finite(double number) {
        return Double.isFinite(number) ? number : null;
    }

    private static int integer(Object number) {
        return ((Long) number).intValue();
    }
}
