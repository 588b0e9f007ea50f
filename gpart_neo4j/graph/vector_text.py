"""Lists of numbers that are written as text, such as `0.1,0.2` or NumPy's `[0.1 0.2]`.

One text cannot always tell: `1,234` is two numbers or one. So `are_vectors` judges a whole column,
and `parse` then reads each of its texts alone.
"""

import pyarrow as pa
import pyarrow.compute as pc

type Texts = pa.Array | pa.ChunkedArray

ELIDED_ADVICE = (
    "NumPy printed it with `...` in place of most of its numbers. Save it again with `.tolist()`."
)

_GAP = "none|null|na"
# A leading zero or plus sign marks a code, and no integer type holds more digits.
_NUMBER = (
    r"-?(?:(?:(?:0|[1-9]\d*)\.\d*|\.\d+|0|[1-9]\d{0,17})(?:e[-+]?\d+)?|inf(?:inity)?|nan)"
    f"|{_GAP}"
)
_SEPARATORS = (r"\s*,\s*", r"\s*;\s*", r"\s*\|\s*", r"\s+")
_SCALAR_REPR = r"np\.\w+\(([^()]*)\)"
_BRACKETS = {
    r"\[\[?": r"\]\]?",
    r"(?:array|tensor)\(\[\[?": r"\]\]?(?:,\s*\w+=[^=]*)*\)",
    r"c\(": r"\)",
}
"""Those that mark a list beyond doubt. Round ones may mark a negative amount."""
_OPENING = f"(?:{'|'.join(_BRACKETS)})"
_ENDS = rf"^(?:{_OPENING}|[({{])\s*|\s*(?:{'|'.join(_BRACKETS.values())}|\}})$"
_WHOLE = r"^[^.eEnNiI]*$"
_LOOKALIKES = (
    r"-?\d+,\d+(?:e[-+]?\d+)?",  # A decimal comma.
    r"-?\d{1,3}(?:(?:[,. ]\d\d)*[,. ]\d{3})+(?:[.,]\d+)?",  # Thousands, also as India groups them.
    r"(?:19|20)\d\d(?:[,;| ]+\d\d?){1,6}|(?:\d\d?[,;| ]+){1,2}(?:19|20)\d\d",  # A date.
    r"\d+(?: +\d\d+){1,6}",  # A phone number,
    r"\d{7,}(?:[,;| ]+\d{7,})+",  # or several.
)
_MAX_LOOKALIKES = 0.8
_SAMPLE_SIZE = 1000


def are_vectors(texts: Texts, share: float = 1.0) -> bool:
    """Whether at least `share` of a sample of the texts are lists of numbers, nulls aside.

    Without square brackets, they must not look like something else, and lists of whole numbers must
    have one length, since `3|17` beside `4|8|9` names categories.
    """
    sample = _sample(texts)
    lists = sample.filter(_matches(sample, _list_pattern()))
    if len(lists) < share * len(sample) or not pc.any(_matches(lists, r"\d")).as_py():
        return False
    bare = lists.filter(pc.invert(_matches(lists, f"^{_OPENING}")))
    if not len(bare):
        return True
    items = _items(bare)
    if pc.mean(_matches(items, f"^(?:{'|'.join(_LOOKALIKES)})$")).as_py() > _MAX_LOOKALIKES:
        return False
    read = parse(bare)
    return read.type.value_type != pa.int64() or len(read.value_lengths().unique()) == 1


def parse(texts: Texts) -> pa.ListArray:
    """Each text as a list of numbers, or null if it is none. `None` and `NA` in a list are NaN.

    The numbers are `int64` if all are written as whole numbers, and otherwise `float64`.
    """
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.cast(pa.large_string()).combine_chunks()
    texts = _plain(texts)
    is_list = _matches(texts, _list_pattern()).fill_null(False)
    items = _items(pc.if_else(is_list, texts, ""))
    for separator in ",;|":
        items = pc.replace_substring(items, separator, " ")
    split = pc.ascii_split_whitespace(items)
    is_filled = pc.not_equal(items, "")
    split = pc.if_else(is_filled, split, pa.scalar([], split.type))
    numbers = split.flatten()
    if pc.all(_matches(items, _WHOLE), min_count=0).as_py():
        numbers = numbers.cast(pa.int64())
    else:
        is_gap = pc.is_in(pc.ascii_lower(numbers), pa.array(_GAP.split("|"), numbers.type))
        numbers = pc.if_else(is_gap, "nan", numbers).cast(pa.float64())
    return pa.ListArray.from_arrays(split.offsets, numbers, mask=pc.invert(is_list))


def first_elided(texts: Texts) -> int | None:
    """The row of the first list that NumPy shortened, as in `[0.1 0.2 ... 0.9]`."""
    numbers = rf"(?:(?:{_NUMBER})[,\s]+)+"
    row: int = pc.index(_matches(texts, rf"^\s*{_OPENING}\s*{numbers}\.\.\.[,\s]"), True).as_py()
    return row if row >= 0 else None


def _list_pattern() -> str:
    number = f"(?:{_NUMBER})"
    several = "|".join(f"{number}(?:{between}{number})+" for between in _SEPARATORS)
    spellings = [several, rf"\(\s*(?:{several})\s*\)", rf"\{{\s*(?:{several})\s*\}}"]
    spellings += [rf"{a}\s*(?:{several}|{number})?\s*{b}" for a, b in _BRACKETS.items()]
    return f"^(?:{'|'.join(spellings)})$"


def _sample(texts: Texts) -> Texts:
    given = texts.drop_null()
    return _plain(
        given.take(pa.array(range(0, len(given), len(given) // _SAMPLE_SIZE + 1), "int64"))
    )


def _plain(texts: Texts) -> Texts:
    """Trim the texts, and reduce NumPy 2's `np.float32(0.1)` to `0.1`."""
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(texts, _SCALAR_REPR, r"\1"))


def _items(lists: Texts) -> Texts:
    """What is between the brackets."""
    return pc.replace_substring_regex(lists, f"(?i){_ENDS}", "")


def _matches(texts: Texts, pattern: str) -> Texts:
    return pc.match_substring_regex(texts, pattern, ignore_case=True)
