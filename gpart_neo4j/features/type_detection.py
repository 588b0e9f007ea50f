"""Choosing a property's encoders from the types of its values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from gpart_neo4j.features import dates, written_vectors
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoders.numbers import (
    Numbers,
    Phases,
    Series,
    Times,
    Vectors,
    is_vector,
)
from gpart_neo4j.features.encoders.words import Sentences, Tags, Text
from gpart_neo4j.features.scaling import Scaling
from gpart_neo4j.graph import Column, Mask, columns

Encoder = Numbers | Vectors | Series | Times | Phases | Tags | Text | Sentences
"""Each is a dataclass of plain values and arrays, so that it is saved without pickle."""

_MIN_SHARE = 0.05
"""Types of value, and lengths of list, with at most this share are treated as missing."""
_MAX_LENGTHS = 3
_MAX_CODES = 64
_MIN_REPEATS = 100


def encoders_for(column: Column, text_model: str | None) -> list[Encoder]:
    """A fitted encoder for each kind of value that is common in the column. Bytes have none."""
    if written_vectors.why_unreadable(column):
        return []
    values = written_vectors.detected(column[columns.present(column)])
    kinds = np.array([_kind(value) for value in values.tolist()])
    encoders: list[Encoder] = []
    for kind, count in Counter(kinds.tolist()).items():
        own = values[kinds == kind]
        if count <= _MIN_SHARE * len(values):
            continue
        match kind:
            case "number":
                encoders += _for_numbers(own)
            case "vector":
                encoders += _for_vectors(own)
            case "string":
                encoders += _for_strings(own, text_model)
            case "time":
                encoders.append(Times.fit(own))
            case "tags":
                encoders.append(Tags.fit(own))
    return [encoder for encoder in encoders if getattr(encoder, "vocabulary", True)]


def blocks_of(encoders: Sequence[Encoder], column: Column, device: str = "cpu") -> list[Features]:
    """Each encoder's block of columns. Only a text model uses the `device`."""
    return [
        encoder.embed(column, device) if isinstance(encoder, Sentences) else encoder(column)
        for encoder in encoders
    ]


def plain_columns(encoders: Sequence[Encoder]) -> Mask:
    """Which of the encoders' columns are not soft bins."""
    masks = [np.ones(block.shape[1], np.bool_) for block in blocks_of(encoders, np.array([None]))]
    for encoder, mask in zip(encoders, masks, strict=True):
        if isinstance(encoder, Numbers | Vectors | Series | Times):
            mask[encoder.scaling.bin_columns] = False
    return np.concatenate(masks)


def _kind(value: Any) -> str:
    if isinstance(value, bool):
        return "tags"
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, str):
        return "string"
    if isinstance(value, date | time | timedelta):
        return "time"
    if is_vector(value):
        return "vector"
    return "tags" if isinstance(value, list) and value else "other"


def _for_numbers(values: Column) -> list[Encoder]:
    numbers = Numbers.values(values)
    distinct = np.unique(numbers[np.isfinite(numbers)])
    # A few whole numbers may be codes, whose order means nothing.
    are_codes = 2 < len(distinct) <= _MAX_CODES and (distinct == np.rint(distinct)).all()
    return [Numbers(Scaling.fit(numbers)), *([Tags.fit(values)] if are_codes else [])]


def _for_vectors(values: Column) -> list[Encoder]:
    lengths = Counter(map(len, values))
    common = [length for length, count in lengths.items() if count > _MIN_SHARE * len(values)]
    covered = sum(lengths[length] for length in common) >= (1 - _MIN_SHARE) * len(values)
    are_whole = all(getattr(value, "dtype", None) == np.int64 for value in values)
    if are_whole and len(common) != 1:
        tags = replace(Tags.fit(values), reads_text=True)
        return [tags, Series(Scaling.fit(Series.values(values)))]
    if covered and len(common) <= _MAX_LENGTHS:
        by_length = [values[[len(value) == length for value in values]] for length in common]
        return [Vectors(Scaling.fit(Vectors.values(own, len(own[0])))) for own in by_length]
    return [Series(Scaling.fit(Series.values(values)))]


def _for_strings(values: Column, text_model: str | None) -> list[Encoder]:
    if dates.are_dates(texts := values.tolist()) and not (order := dates.DayOrder.of(texts)).doubt:
        return [Times.fit(values, order.is_day_first)]
    if len(set(values)) <= min(_MAX_CODES, len(values) // 2):
        return [Tags.fit(values)]
    sample = values[:: len(values) // 1000 + 1]
    if np.isfinite(Numbers.values(sample)).mean() > 0.8:
        return [Numbers(Scaling.fit(Numbers.values(values))), Tags.fit(values)]
    if len(set(values)) * _MIN_REPEATS <= len(values) and " " not in "".join(sample):
        return [Tags.fit(values)]  # Codes that are each met this often need no spelling.
    repeats: list[Encoder] = [Tags.fit(values)] if len(set(values)) < 0.8 * len(values) else []
    return [*repeats, Sentences(text_model) if text_model else Text.fit(values)]
