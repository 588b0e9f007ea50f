"""Text with some numbers on each line, as METIS and Matrix Market files are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.files import declared_types
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.streams import open_text


@dataclass(frozen=True)
class NumberLines:
    """The words of the lines that are not comments, from the header on."""

    name: str
    first_line: str
    """The first line that is not blank, which may be a comment."""
    words: pa.Array
    starts: Integers
    """The position of each line's first word, and lastly the number of words."""
    line_numbers: Integers

    @classmethod
    def read(cls, path: Path, options: FileOptions, keep_blank: bool) -> "NumberLines":
        with open_text(path, options) as file:
            text = pa.array([file.read().replace("\r\n", "\n").replace("\r", "\n")], "large_utf8")
        lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
        is_blank = pc.equal(lines, "")
        words = pc.ascii_split_whitespace(pc.if_else(is_blank, None, lines))
        is_comment = pc.or_(pc.starts_with(lines, "%"), pc.starts_with(lines, "#"))
        counts = pc.list_value_length(words).fill_null(0).to_numpy()
        kept = ~is_comment.to_numpy(zero_copy_only=False)
        filled = kept & (counts > 0)
        if not filled.any():
            raise UsageError(f"{path} is empty.")
        kept = kept & np.logical_or.accumulate(filled) if keep_blank else filled
        starts = np.concatenate([[0], np.cumsum(counts[kept], dtype=np.int64)])
        first_line = lines[pc.index(is_blank, False).as_py()].as_py()
        return cls(
            str(path), first_line, words.filter(kept).flatten(), starts, np.flatnonzero(kept) + 1
        )

    def where(self, line: int) -> str:
        return f"{self.name}, line {self.line_numbers[line]}"

    def where_word(self, position: int) -> str:
        return self.where(int(np.searchsorted(self.starts, position, "right")) - 1)

    def text(self, line: int) -> str:
        return " ".join(self.words[self.starts[line] : self.starts[line + 1]].to_pylist())

    def numbers(self, positions: Integers) -> pa.Array:
        """The words at these positions, as integers if all are, and otherwise as floats."""
        return self._convert(positions, declared_types.numbers, "a number")

    def node_numbers(self, positions: Integers, count: int) -> Integers:
        """The words at these positions, which must be from 1 to `count`."""

        def within(words: pa.Array) -> pa.Array:
            found = declared_types.integers(words)
            if len(found) and not 1 <= pc.min(found).as_py() <= pc.max(found).as_py() <= count:
                raise ValueError
            return found

        expected = f"a whole number from 1 to {count}"
        return np.asarray(self._convert(positions, within, expected).to_numpy())

    def _convert(
        self, positions: Integers, conversion: declared_types.Conversion, expected: str
    ) -> pa.Array:
        words = self.words.take(positions)
        return declared_types.convert(
            words, conversion, expected, lambda row: self.where_word(positions[row])
        )
