package gpart;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Just enough JSON to talk to the worker. A bundled library could clash with the server's. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    static String write(Object value) {
        if (value == null || value instanceof Boolean || value instanceof Number) {
            return String.valueOf(value);
        }
        if (value instanceof String string) {
            StringBuilder quoted = new StringBuilder("\"");
            for (char c : string.toCharArray()) {
                boolean plain = c >= ' ' && c != '"' && c != '\\';
                quoted.append(plain ? String.valueOf(c) : String.format("\\u%04x", (int) c));
            }
            return quoted.append('"').toString();
        }
        if (value instanceof List<?> list) {
            return list.stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof Map<?, ?> map) {
            return map.entrySet().stream()
                    .map(entry -> write(entry.getKey()) + ":" + write(entry.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        throw new GPartException("a configuration holds plain values, lists and maps, not " + value);
    }

    /** Reads what the worker wrote, which has no spaces between values. */
    @SuppressWarnings("unchecked")
    static Map<String, Object> readMap(Object text) {
        return text == null ? null : (Map<String, Object>) new Json((String) text).value();
    }

    private Object value() {
        if (skip("{")) {
            Map<String, Object> map = new LinkedHashMap<>();
            while (!skip("}")) {
                String key = (String) value();
                skip(":");
                map.put(key, value());
                skip(",");
            }
            return map;
        }
        if (skip("[")) {
            List<Object> list = new ArrayList<>();
            while (!skip("]")) {
                list.add(value());
                skip(",");
            }
            return list;
        }
        if (skip("\"")) return string();
        if (skip("null")) return null;
        if (skip("true")) return true;
        if (skip("false")) return false;
        return number();
    }

    private Object number() {
        int start = at;
        boolean whole = true;
        for (char c; ",]}".indexOf(c = text.charAt(at)) < 0; at++) {
            whole &= c == '-' || Character.isDigit(c);
        }
        if (whole) return Long.parseLong(text, start, at, 10);
        return Double.parseDouble(text.substring(start, at));
    }

    private String string() {
        StringBuilder string = new StringBuilder();
        for (char c; (c = text.charAt(at++)) != '"'; ) {
            if (c != '\\') {
                string.append(c);
            } else if (skip("u")) {
                string.append((char) Integer.parseInt(text, at, at += 4, 16));
            } else {
                string.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
            }
        }
        return string.toString();
    }

    private boolean skip(String token) {
        boolean found = text.startsWith(token, at);
        at += found ? token.length() : 0;
        return found;
    }
}
