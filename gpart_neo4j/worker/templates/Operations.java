package gpart;

import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.neo4j.procedure.*;

/** The procedures that run operations, and their YIELD columns. gpart_neo4j.worker.procedures fills this in. */
public class Operations extends Calls {
{% for each in procedures %}
    @Procedure(name = "gpart.{{ each.name }}", mode = Mode.WRITE)
    @Description({{ each.description | tojson }})
    public Stream<{{ each.record }}> {{ each.name | replace(".", "_") }}(
            @Name(value = "config", defaultValue = "{}") Map<String, Object> config) {
    {% if each.record in rows %}
        return rows("{{ each.operation }}", config, {{ each.record }}::new, {{ ends[each.record].values() | map("tojson") | join(", ") }});
    {% else %}
        return summary("{{ each.operation }}", "{{ each.mode }}", config, new {{ each.record }}());
    {% endif %}
    }

{% endfor %}
{% for name, columns in results.items() %}
    public static class {{ name }} {
    {% for column, type in columns.items() %}
        public {{ type }} {{ column }};
    {% endfor %}
    }

{% endfor %}
{% for name, columns in rows.items() %}
    public static class {{ name }} implements Results.Row {
    {% for column in ends[name] %}
        public String {{ column }};
    {% endfor %}
    {% for column, type in columns.items() %}
        public {{ type }} {{ column }};
    {% endfor %}

        @Override
        public void fill(String[] elementIds, Function<String, Object> column) {
    {% for column in ends[name] %}
            this.{{ column }} = elementIds[{{ loop.index0 }}];
    {% endfor %}
    {% for column, type in columns.items() %}
            this.{{ column }} = ({{ type }}) column.apply("{{ column }}");
    {% endfor %}
        }
    }

{% endfor %}
}
