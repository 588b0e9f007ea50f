"""LDBC's Social Network Benchmark: the mapping of its files, its queries, and calls to them."""

import re
from pathlib import Path

import pandas as pd

MAPPING = Path(__file__).parents[1] / "examples" / "ldbc-snb.toml"
REFERENCE_LABELS = ["Organisation", "Place", "Tag", "TagClass"]
_DAY = 86_400_000


def _table(path):
    return pd.read_csv(path, sep="|", quoting=3, keep_default_na=False)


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
