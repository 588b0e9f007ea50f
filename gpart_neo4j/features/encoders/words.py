"""Encoders for categories, tags and text. A value that training never met counts as missing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.features import written_vectors
from gpart_neo4j.graph import Column, Floats, Integers, Mask, Matrix, columns
from gpart_neo4j.runtime import progress

_MAX_TOKENS = 20_000
_MAX_CHARACTERS = 20_000
_SHORT_TEXT = 60
# The length of a text's row, which makes it weigh about as much as ten plain numbers.
_TEXT_NORM = 3


@dataclass(frozen=True)
class Tags:
    """Categories and lists of tags, with a column of 0 or 1 for each."""

    vocabulary: Sequence[str]
    reads_text: bool = False
    """Whether a text such as `[3, 17]` is a list of tags."""

    @classmethod
    def fit(cls, column: Column) -> "Tags":
        # scikit-learn would take a raw value for a document: it decodes bytes, and refuses NaN.
        return cls(_frequent(map(_tags, column), analyzer=list))

    def among(self, keep: Mask) -> "Tags":
        """A copy with only the tokens in `keep`."""
        return replace(self, vocabulary=[*compress(self.vocabulary, keep)])

    def __call__(self, column: Column) -> sparse.csr_array:
        values, row = _distinct(written_vectors.parsed(column) if self.reads_text else column)
        return _counts([*map(_tags, values)], self.vocabulary, analyzer=list, binary=True)[row]


@dataclass(frozen=True)
class Text:
    """TF-IDF of words or, for short texts such as names and codes, of character n-grams."""

    by_letters: bool
    vocabulary: Sequence[str]
    idf: Floats
    ngram_range: Sequence[int]
    """The minimum and maximum length of a token, in letters or in words."""
    norm: float = _TEXT_NORM
    max_characters: int = _MAX_CHARACTERS

    @classmethod
    def fit(cls, column: Column) -> "Text":
        texts = _texts(column, cls.max_characters)
        by_letters = bool(np.median([len(text) for text in texts if text] or [0]) < _SHORT_TEXT)
        ngram_range = (3, 4) if by_letters else (1, 1)
        tokenizer = _tokenizer(by_letters, ngram_range)
        vocabulary = _frequent(texts, **tokenizer)
        if not vocabulary:
            return cls(by_letters, [], np.empty(0), ngram_range)
        from sklearn.feature_extraction.text import TfidfTransformer

        counts = _counts(texts, vocabulary, **tokenizer)
        return cls(by_letters, vocabulary, TfidfTransformer().fit(counts).idf_, ngram_range)

    def among(self, keep: Mask) -> "Text":
        """A copy with only the tokens in `keep`. Dropped ones do not count towards the norm."""
        return replace(self, vocabulary=[*compress(self.vocabulary, keep)], idf=self.idf[keep])

    def counts(self, column: Column) -> sparse.csr_array:
        """(nodes, vocabulary): how often each text has each token."""
        (values, row), tokenizer = _distinct(column), _tokenizer(self.by_letters, self.ngram_range)
        return _counts(_texts(values, self.max_characters), self.vocabulary, **tokenizer)[row]

    def __call__(self, column: Column) -> sparse.csr_array:
        from sklearn.preprocessing import normalize

        counts = self.counts(column)
        counts.data = ((1 + np.log(counts.data)) * self.idf[counts.indices]).astype(np.float32)
        return self.norm * normalize(counts) if self.vocabulary else counts


@dataclass(frozen=True)
class Sentences:
    """Free text as a sentence-transformers model embeds it."""

    model: str
    norm: float = 2 * _TEXT_NORM
    max_characters: int = _MAX_CHARACTERS

    def embed(self, column: Column, device: str) -> Matrix:
        texts = np.array(_texts(column, self.max_characters), object)
        distinct, row = np.unique(texts, return_inverse=True)
        with progress.stage("Embedding text"):
            vectors = _sentence_model(self.model).encode(
                distinct.tolist(), normalize_embeddings=True, show_progress_bar=False, device=device
            )
        embedded: Matrix = (self.norm * vectors * (distinct != "")[:, None])[row]
        return embedded


@cache
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise UsageError("`text_model` needs an extra: pip install 'gpart-neo4j[text]'") from error
    try:
        # Safetensors only, since the other format of weights is a pickle.
        return SentenceTransformer(
            name, device="cpu", trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise GPartError(f"the text model {name!r} could not be loaded: {reason}") from error


def _distinct(column: Column) -> tuple[Column, Integers]:
    """The values to tokenise, and which is each row's. Repeated texts and gaps are there once."""
    first: dict[str | None, int] = {}
    rows = [
        first.setdefault(value, row) if value is None or isinstance(value, str) else row
        for row, value in enumerate(column.tolist())
    ]
    kept, row = np.unique(np.array(rows, int), return_inverse=True)
    return column[kept], row


def _tags(value: Any) -> list[str]:
    """A value's normalised tags: `1` and `1.0` are one tag, and so are `'Red'` and `'red '`."""
    return [
        str(int(item) if isinstance(item, float) and item.is_integer() else item).strip().casefold()
        for item in columns.items(value)
        if item is not None and item == item
    ]


def _texts(column: Column, max_characters: int) -> list[str]:
    joined = (" ".join(i for i in columns.items(value) if isinstance(i, str)) for value in column)
    return [text[:max_characters] for text in joined]


def _tokenizer(by_letters: bool, ngram_range: Sequence[int]) -> dict[str, Any]:
    analyzer = "char_wb" if by_letters else "word"
    return {"analyzer": analyzer, "ngram_range": tuple(ngram_range), "strip_accents": "unicode"}


def _frequent(documents: Iterable[Any], **tokenizer: Any) -> list[str]:
    """The tokens that two nodes or more have. A unique one could only be memorised."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(min_df=2, max_features=_MAX_TOKENS, binary=True, **tokenizer)
    try:
        tokens: list[str] = counter.fit(documents).get_feature_names_out().tolist()
    except ValueError:  # scikit-learn's way to say that there are none.
        return []
    return tokens


def _counts(documents: Any, vocabulary: Sequence[str], **tokenizer: Any) -> sparse.csr_array:
    if not vocabulary:
        return sparse.csr_array(np.empty((len(documents), 0), np.float32))
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(vocabulary=vocabulary, dtype=np.float32, **tokenizer)
    return sparse.csr_array(counter.transform(documents))
