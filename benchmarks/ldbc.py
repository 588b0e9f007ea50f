"""LDBC's Social Network Benchmark: its graph in a database, its queries, and calls to them."""

import re

import pandas as pd

REFERENCE_LABELS = ["Organisation", "Place", "Tag", "TagClass"]
_LABELS = {"tagclass": "TagClass"}
_LISTS = {"language": "speaks", "email": "email"}
_DAY = 86_400_000


def _table(path):
    return pd.read_csv(path, sep="|", quoting=3, keep_default_na=False)


def _label(name):
    return _LABELS.get(name, name.capitalize())


def load(driver, folder):
    """Fill an empty database, with a uniqueness constraint on each label's `id`."""
    files = {p.name.removesuffix("_0_0.csv"): p for p in sorted(folder.glob("*/*_0_0.csv"))}
    for label in [*(_label(name) for name in files if "_" not in name), "Message"]:
        driver.execute_query(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE")
    for name, path in sorted(files.items(), key=lambda file: "_" in file[0]):
        (_load_relationships if "_" in name else _load_nodes)(driver, name, _table(path))


def _load_nodes(driver, name, table):
    if name == "person":
        table = table.assign(**{new: table.pop(old).str.split(";") for old, new in _LISTS.items()})
    further = "Message" if name in ("post", "comment") else name
    for kind, group in table.groupby("type") if "type" in table else [(further, table)]:
        rows = [{k: v for k, v in row.items() if v != ""} for row in group.to_dict("records")]
        create = f"CREATE (n:{_label(name)}:{_label(kind)}) SET n = row"
        driver.execute_query(f"UNWIND $rows AS row {create}", rows=rows)


def _load_relationships(driver, name, table):
    source, verb, target = name.split("_")
    properties = list(table.columns[2:])
    driver.execute_query(
        f"UNWIND $rows AS row MATCH (a:{_label(source)} {{id: row[0]}})"
        f" MATCH (b:{_label(target)} {{id: row[1]}})"
        f" CREATE (a)-[r:{re.sub('(?=[A-Z])', '_', verb).upper()}]->(b)"
        + "".join(f" SET r.{key} = row[{i}]" for i, key in enumerate(properties, 2)),
        rows=table.to_numpy().tolist(),
    )


def queries(folder):
    """The queries by name, such as `short-1` and `complex-13`."""
    paths = sorted(folder.glob("queries/*.cypher"))
    return {p.stem.removeprefix("interactive-"): p.read_text("utf-8") for p in paths}


def calls(folder, query, count, rng):
    """Parameters for `count` calls of the query, drawn evenly from the graph's own values."""
    people, posts, comments = (
        _table(folder / "dynamic" / f"{name}_0_0.csv") for name in ("person", "post", "comment")
    )
    places = _table(folder / "static" / "place_0_0.csv").set_index("id")
    visited = _table(folder / "dynamic" / "post_isLocatedIn_place_0_0.csv")["Place.id"]
    pools = {
        r"person\d?Id": people.id,
        "messageId": pd.concat([posts.id, comments.id]),
        "firstName": people.firstName,
        "country.Name": places.name[visited],
        "m..Date": posts.creationDate,
        "startDate": posts.creationDate - 365 * _DAY,
        "endDate": posts.creationDate + 30 * _DAY,
    }
    drawn = {
        name: rng.choice(pool.to_numpy(), count).tolist()
        for name in sorted(set(re.findall(r"\$(\w+)", query)))
        for pattern, pool in pools.items()
        if re.fullmatch(pattern, name)
    }
    return [dict(zip(drawn, values, strict=True)) for values in zip(*drawn.values(), strict=True)]
