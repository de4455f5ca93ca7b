"""Text as hashed TF-IDF, or as the vectors of a sentence-transformers model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from hetvec.errors import SettingsError
from hetvec.graph.features.columns import ColumnEncoder, Matrix
from hetvec.graph.features.conventions import is_string

MAX_WORDS = 16384
_BUCKETS = 2**20
_CHUNK = 50_000


@dataclass(frozen=True, eq=False)
class HashedText(ColumnEncoder):
    """Sublinear TF-IDF over hashed words. `buckets` are those that recur, commonest first."""

    kind = "text"
    buckets: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, column: pa.Array) -> HashedText | None:
        texts_with = np.zeros(_BUCKETS, np.int64)
        for counts in _word_counts(column):
            texts_with += np.bincount(counts.indices, minlength=_BUCKETS)
        recurring = np.flatnonzero((texts_with > 1) & (texts_with < len(column)))
        buckets = recurring[np.argsort(-texts_with[recurring], kind="stable")[:MAX_WORDS]]
        idf = 1 + np.log(len(column) / texts_with[buckets])
        return cls(buckets, idf.astype(np.float32)) if len(buckets) else None

    @property
    def width(self) -> int:
        return len(self.buckets)

    accepts = staticmethod(is_string)

    def encode(self, column: pa.Array) -> Matrix:
        weights = vstack([counts[:, self.buckets] for counts in _word_counts(column)], "csr")
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        lengths = np.sqrt(weights.power(2).sum(axis=1))
        weights.data /= np.repeat(lengths, np.diff(weights.indptr))
        return weights

    def commonest(self, count: int) -> HashedText:
        return HashedText(self.buckets[:count], self.idf[:count])

    def sequences(self, column: pa.Array, length: int) -> np.ndarray:
        """Each text's first known words as their columns, [rows, length], padded with -1."""
        hasher, columns = _hasher(), {bucket: n for n, bucket in enumerate(self.buckets.tolist())}
        split = hasher.build_analyzer()
        texts = [split(text or "")[: 4 * length] for text in column.to_pylist()]
        # A word hashed alone gives a row with one entry, and the empty word gives none.
        buckets = iter(hasher.transform(["", *chain.from_iterable(texts)]).indices.tolist())
        table = np.full((len(texts), length), -1)
        for row, words in zip(table, texts, strict=True):
            known = [columns[b] for b in islice(buckets, len(words)) if b in columns][:length]
            row[: len(known)] = known
        return table


@dataclass(frozen=True)
class SentenceText(ColumnEncoder):
    """Unit vectors from a sentence-transformers model, and zeros where there is no text."""

    kind = "sentence"
    model: str
    dim: int

    @classmethod
    def fit(cls, model: str) -> SentenceText:
        return cls(model, len(_sentence_model(model).encode("")))

    @property
    def width(self) -> int:
        return self.dim

    accepts = staticmethod(is_string)

    def encode(self, column: pa.Array) -> Matrix:
        distinct = column.dictionary_encode()
        vectors = np.zeros((len(distinct.dictionary) + 1, self.dim), np.float32)
        if texts := distinct.dictionary.to_pylist():
            vectors[:-1] = _sentence_model(self.model).encode(texts, normalize_embeddings=True)
        return vectors[distinct.indices.fill_null(-1).to_numpy()]


def _hasher() -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    # Stored encoders depend on these settings.
    return HashingVectorizer(
        n_features=_BUCKETS,
        token_pattern=r"\w+",
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )


def _word_counts(column: pa.Array) -> Iterator[csr_array]:
    hasher = _hasher()
    yield csr_array((0, _BUCKETS), dtype=np.float32)
    for start in range(0, len(column), _CHUNK):
        # The hasher works in Python, so it is shown each distinct run between spaces only once.
        texts = column.slice(start, _CHUNK).cast(pa.large_string()).fill_null("")
        runs = pc.ascii_split_whitespace(texts)
        coded = runs.flatten().dictionary_encode()
        ones = np.ones(len(coded), np.float32)
        uses = csr_array((ones, coded.indices.to_numpy(), runs.offsets.to_numpy()))
        yield uses @ csr_array(hasher.transform(coded.dictionary.to_pylist()))


@cache
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise SettingsError(
            f"The text model {name!r} needs an extra: pip install 'hetvec[text]'."
        ) from None
    try:
        return SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot load the text model {name!r}: {str(error).splitlines()[0]}\n"
            "Name a sentence-transformers model on the Hugging Face Hub, or its folder."
        ) from None
