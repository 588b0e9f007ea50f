"""Random property graphs, and random read queries whose rows are fixed up to their order."""

LABELS = ["A", "B", "C", "`odd ``label`"]
TYPES = ["R", "S", "`has part`"]
# So few that a query often gives one name to several variables.
NAMES = ["a", "b", "c", "`d e`", "end"]


def create_graph(db, rng, size=60):
    """Every node has a `k` of its own, but only those of `A` and `B` have a constraint."""
    for label in "AB":
        db.rows(f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{label}) REQUIRE n.k IS UNIQUE")
    nodes = [
        {
            "labels": rng.choice([["A"]] * 6 + [["B"], ["A", "B"], ["C"], ["C", "odd `label"], []]),
            "properties": {
                "k": k,
                "v": rng.choice([None, 0, 1, 1, 2, 3.0]),
                "ref": rng.randrange(size),
            },
        }
        for k in range(size)
    ]
    ends = [(rng.randrange(size), int(size * rng.random() ** 2)) for _ in range(3 * size)]
    links = [[*pair, rng.choice(TYPES).strip("`")] for pair in [*ends, (1, 1), (2, 2)]]
    db.rows(
        "UNWIND $nodes AS row CREATE (n) SET n = row.properties, n:$(row.labels)"
        " SET n.day = date('2024-01-01') + duration({days: n.k % 7})"
        " WITH collect(n) AS made UNWIND $links AS e WITH made[e[0]] AS a, made[e[1]] AS b, e"
        " CREATE (a)-[:$(e[2]) {w: e[3]}]->(b)",
        nodes=nodes,
        links=[[*link, rng.randrange(3)] for link in links + links[:8]],
    )


def parameters(rng, size=60):
    keys = [rng.randrange(size) for _ in range(5)]
    return {"k": keys[0], "other": keys[1], "keys": keys[2:], "v": rng.randrange(3)}


class RandomQuery:
    """Builds one query from clauses, and keeps track of the node variables in scope."""

    def __init__(self, rng):
        self.rng, self.nodes, self.values, self.count = rng, [], [], 0

    def text(self):
        clauses = [self.start()]
        steps = [self.match] * 4 + [self.project, self.limit, self.collect, self.call, self.join]
        clauses += [self.pick(*steps)() for _ in range(self.rng.randint(1, 3))]
        columns = [self.column() for _ in range(self.rng.randint(1, 2))]
        columns += [f"{node}.k" for node in self.nodes] + self.values
        named = ", ".join(f"{column} AS column{i}" for i, column in enumerate(columns))
        return "\n".join([*clauses, f"RETURN {named}{self.pick('', '', ', count(*) AS rows')}"])

    def pick(self, *choices):
        return self.rng.choice(choices)

    def old(self):
        return self.pick(*self.nodes)

    def unused(self):
        self.count += 1
        return self.pick(*(n for n in NAMES if n not in self.nodes), f"x{self.count}")

    def new(self):
        self.nodes.append(self.unused())
        return self.nodes[-1]

    def value(self):
        self.count += 1
        self.values.append(f"value{self.count}")
        return self.values[-1]

    def label(self):
        return self.pick(*[""] * 7, f":{self.pick(*LABELS)}", ":A", ":A|C", ":!B")

    def arrow(self, length="", name=""):
        types = self.pick("", *(f":{name}" for name in TYPES * 2), ":R|S")
        inner = f"-[{name}{types}{length}]-"
        return self.pick(f"{inner}>", f"<{inner}", inner)

    def start(self):
        node = self.new()
        return self.pick(
            *[f"MATCH ({node}:A {{k: $k}})"] * 4,
            f"MATCH ({node}:A {{k: {self.rng.randrange(60)}}})",
            f"MATCH ({node} {{k: $k}})",
            f"MATCH ({node}:A) WHERE {node}.k IN $keys OR {node}.k > 56",
            f"UNWIND $keys AS key MATCH ({node}:A {{k: key + 1}})",
            f"MATCH ({node}:{self.pick(*LABELS)}) WHERE {node}.v = $v",
            f"MATCH ({node}){self.arrow(' {w: $v}')}()",
        )

    def condition(self, node):
        other = self.old()
        return self.pick(
            f"{node}.v <= $v",
            f"({node}.v IS NULL OR {node}.k % 2 = 0)",
            f"NOT {node}.day > date('2024-01-04')",
            f"coalesce({node}.v, 0) <> coalesce({other}.v, 1)",
            f"{self.pick('', 'NOT ')}({node}){self.arrow()}({other})",
            f"({node}.v = 1 OR ({node}){self.arrow()}({self.label()}))",
            f"COUNT {{ ({node}){self.arrow()}() }} > 1",
            f"NOT EXISTS {{ ({node}){self.arrow()}(){self.arrow()}({{v: 1}}) }}",
            f"size(labels({node})) = 1",
        )

    def match(self):
        source, path, kind = self.old(), "", self.rng.random()
        if kind < 0.12:
            end = self.new()
            shortest = (
                f"allShortestPaths(({source}){self.arrow(self.pick('*', '*..3', '*0..6'))}({end}))"
            )
            return (
                f"MATCH ({end}:A {{k: $other}}) WITH * WHERE {end} <> {source}"
                f" MATCH path{self.count} = {shortest}"
                f" WITH *, length(path{self.count}) AS {self.value()}"
            )
        if kind < 0.17:
            end = self.pick(source, f"{self.new()}:A {{k: $other}}", f"{self.new()}:B")
            self.nodes = self.nodes[:-2]
            return (
                f"MATCH path{self.count} = SHORTEST 1 ({source}){self.arrow()}+({end})"
                f" WITH {', '.join(self.nodes + self.values)},"
                f" min(length(path{self.count})) AS {self.value()}"
            )
        if kind < 0.27:
            body = self.pick("(){}()", "(){}({{v: 1}})", "(){}(){}(:A)")
            arrow = f" ({body.format(self.arrow(), self.arrow())}){self.pick('{1,2}', '{0,2}')} "
            path = self.pick("", "", "ALL SHORTEST ")
        elif kind < 0.45:
            arrow = self.pick(self.arrow("*0..2"), self.arrow("*2"), self.arrow("*..3"), "-[:R*]->")
        else:
            arrow = self.arrow(self.pick("", "", " {w: $v}"))
            arrow += self.pick("", "", f"({self.label()}){self.arrow()}")
        end = self.old() if self.rng.random() < 0.15 and not path else self.new()
        where = self.pick("", f" WHERE {self.condition(end)}")
        optional = self.pick("", "", "OPTIONAL ")
        return f"{optional}MATCH {path}({source}){arrow}({end}{self.label()}){where}"

    def project(self):
        kept = self.rng.sample(self.nodes, self.rng.randint(1, len(self.nodes)))
        self.nodes, self.values = [], []
        items = [f"{node} AS {self.new()}" for node in kept]
        return f"WITH {self.pick('', 'DISTINCT ')}{', '.join(items)}"

    def limit(self):
        node, source = self.new(), self.nodes[0]
        self.nodes, self.values = [node], []
        order = f"{node}.v {self.pick('ASC', 'DESC')}, {node}.k"
        return (
            f"MATCH ({source}){self.arrow()}({node}{self.label()})"
            f" WITH {node} ORDER BY {order}{self.pick('', ' SKIP 1')} LIMIT 2"
        )

    def collect(self):
        key, item = self.old(), self.old()
        self.nodes, self.values = [key], []
        gathered, taken = self.pick(
            (item, "item"), (f"{{node: {item}}}", "item.node"), (f"[{key}, {item}]", "last(item)")
        )
        return (
            f"WITH {key}, collect({gathered}) AS items UNWIND items AS item"
            f" WITH {key}, {taken} AS {self.new()}"
        )

    def call(self):
        source, inner = self.old(), self.pick(*NAMES, "inner")
        inner = "inner" if inner == source else inner
        matches = [f"MATCH ({source}){self.arrow()}({inner})" for _ in range(2)]
        if self.rng.random() < 0.4:
            return f"CALL ({source}) {{ {matches[0]} RETURN sum({inner}.k) AS {self.value()} }}"
        returned = f"RETURN {inner} AS {self.new()}"
        rest = self.pick(f"ORDER BY {self.nodes[-1]}.k LIMIT 1", f"UNION {matches[1]} {returned}")
        return f"CALL ({source}) {{ {matches[0]} {returned} {rest} }}"

    def join(self):
        old = self.old()
        if self.rng.random() < 0.3:
            end = self.pick("startNode", "endNode")
            name = f"link{self.count}"
            return f"MATCH ({old}){self.arrow(name=name)}() WITH *, {end}({name}) AS {self.new()}"
        key = self.pick(f"{old}.ref", f"coalesce({old}.ref, 3)", "$other")
        return (
            f"{self.pick('', 'OPTIONAL ')}MATCH ({self.new()}:{self.pick('A', 'C')} {{k: {key}}})"
        )

    def column(self):
        node, inner = self.old(), self.unused()
        near = f"[({node}){self.arrow()}({inner}) | {inner}.k]"
        return self.pick(
            node,
            f"{node} {{.*}}",
            f"labels({node})",
            f"{node}.day",
            f"COUNT {{ ({node}){self.arrow()}() }}",
            near,
            f"CASE WHEN {node}.k % 2 = 0 THEN {near} END",
            f"[item IN [{node}] | EXISTS {{ (item){self.arrow()}(){self.arrow()}(:B) }}]",
            f"[item IN [({node}){self.arrow()}({inner}) | {inner}] | COUNT {{ (item)--() }}]",
            f"CASE WHEN {node}.k > 0 THEN COUNT {{ ({inner}:B){self.arrow()}() }} END",
        )
