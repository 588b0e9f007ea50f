package gpart;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** JSON, with NaN and Infinity as Python spells them. A bundled library could clash with the server's. */
final class Json {
    /** About what the worker's parser takes, and far from the end of the stack. */
    private static final int MAX_DEPTH = 200;

    private static final Pattern NUMBER = Pattern.compile("NaN|-?(?:Infinity|(?:0|[1-9]\\d*)(?:\\.\\d+)?(?:[eE][+-]?\\d+)?)");
    private static final Pattern ESCAPE = Pattern.compile("[\"\\\\/bfnrt]|u\\p{XDigit}{4}");

    private final String text;
    private final Matcher number;
    private int at;

    private Json(String text) {
        this.text = text;
        this.number = NUMBER.matcher(text);
    }

    static String write(Object value) {
        return write(value, 0);
    }

    private static String write(Object value, int depth) {
        if (depth > MAX_DEPTH) throw new GPartException("the configuration is nested too deeply.");
        if (value == null || value instanceof Boolean || value instanceof Number) {
            return String.valueOf(value);
        }
        if (value instanceof String string) {
            StringBuilder quoted = new StringBuilder("\"");
            for (char c : string.toCharArray()) {
                // Neo4j would store a lone surrogate as a question mark.
                boolean plain = c >= ' ' && c != '"' && c != '\\' && !Character.isSurrogate(c);
                quoted.append(plain ? String.valueOf(c) : String.format("\\u%04x", (int) c));
            }
            return quoted.append('"').toString();
        }
        if (value instanceof List<?> list) {
            StringJoiner items = new StringJoiner(",", "[", "]");
            list.forEach(item -> items.add(write(item, depth + 1)));
            return items.toString();
        }
        if (value instanceof Map<?, ?> map) {
            StringJoiner entries = new StringJoiner(",", "{", "}");
            map.forEach((key, item) -> entries.add(write(key) + ":" + write(item, depth + 1)));
            return entries.toString();
        }
        throw new GPartException("a configuration holds plain values, lists and maps, not " + value);
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> readMap(Object stored) {
        if (stored instanceof String text) {
            Json json = new Json(text);
            Object value = json.value(0);
            json.skipSpace();
            if (json.at < text.length()) throw json.invalid();
            if (value instanceof Map) return (Map<String, Object>) value;
        }
        throw new GPartException("expected a map, written as JSON.");
    }

    private Object value(int depth) {
        if (depth > MAX_DEPTH) throw new GPartException("the JSON is nested too deeply.");
        if (skip("\"")) return string();
        if (skip("{")) {
            Map<String, Object> map = new LinkedHashMap<>();
            while (!skip("}")) {
                if (!map.isEmpty()) expect(",");
                expect("\"");
                String key = string();
                expect(":");
                map.put(key, value(depth + 1));
            }
            return map;
        }
        if (skip("[")) {
            List<Object> list = new ArrayList<>();
            while (!skip("]")) {
                if (!list.isEmpty()) expect(",");
                list.add(value(depth + 1));
            }
            return list;
        }
        if (skip("null")) return null;
        if (skip("true")) return true;
        if (skip("false")) return false;
        return number();
    }

    private Object number() {
        String digits = take(number);
        if (digits.chars().allMatch(c -> c == '-' || Character.isDigit(c))) {
            try {
                return Long.parseLong(digits);
            } catch (NumberFormatException tooLarge) {
                // Cypher has no larger integers, so the nearest float stands in.
            }
        }
        return Double.parseDouble(digits);
    }

    private String string() {
        StringBuilder string = new StringBuilder();
        while (true) {
            if (at == text.length() || text.charAt(at) < ' ') throw invalid();
            char c = text.charAt(at++);
            if (c == '"') return string.toString();
            string.append(c == '\\' ? unescape(take(ESCAPE.matcher(text))) : c);
        }
    }

    private static char unescape(String escape) {
        if (escape.startsWith("u")) return (char) Integer.parseInt(escape.substring(1), 16);
        return "\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(escape));
    }

    private String take(Matcher token) {
        if (!token.region(at, text.length()).lookingAt()) throw invalid();
        at = token.end();
        return token.group();
    }

    private void expect(String token) {
        if (!skip(token)) throw invalid();
    }

    private boolean skip(String token) {
        skipSpace();
        boolean found = text.startsWith(token, at);
        at += found ? token.length() : 0;
        return found;
    }

    private void skipSpace() {
        while (at < text.length() && " \t\r\n".indexOf(text.charAt(at)) >= 0) at++;
    }

    private GPartException invalid() {
        return new GPartException("the JSON is not valid at character " + (at + 1) + ".");
    }
}
