"""Text as hashed TF-IDF, or as the vectors of a sentence-transformers model."""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import mmh3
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
_WORD = re.compile(r"\w+")
_counted: dict[int, csr_array] = {}


@dataclass(frozen=True, eq=False)
class HashedText(ColumnEncoder):
    """Sublinear TF-IDF over hashed words. `buckets` are those that recur, commonest first."""

    kind = "text"
    buckets: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, column: pa.Array) -> HashedText | None:
        texts_with = np.bincount(_word_counts(column).indices)
        recurring = np.flatnonzero((texts_with > 1) & (texts_with < len(column)))
        buckets = recurring[np.argsort(-texts_with[recurring], kind="stable")[:MAX_WORDS]]
        idf = 1 + np.log(len(column) / texts_with[buckets])
        return cls(buckets, idf.astype(np.float32)) if len(buckets) else None

    @property
    def width(self) -> int:
        return len(self.buckets)

    accepts = staticmethod(is_string)

    def encode(self, column: pa.Array) -> Matrix:
        weights = _word_counts(column)[:, self.buckets]
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        lengths = np.sqrt(weights.power(2).sum(axis=1))
        weights.data /= np.repeat(lengths, np.diff(weights.indptr))
        return weights

    def commonest(self, count: int) -> HashedText:
        return HashedText(self.buckets[:count], self.idf[:count])

    def sequences(self, column: pa.Array, length: int) -> np.ndarray:
        """Each text's first known words as their columns, [rows, length], padded with -1."""
        columns = {bucket: n for n, bucket in enumerate(self.buckets.tolist())}
        table = np.full((len(column), length), -1)
        for row, text in zip(table, column.to_pylist(), strict=True):
            first = _buckets(text or "", 4 * length)
            known = [columns[bucket] for bucket in first if bucket in columns][:length]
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


def _buckets(text: str, most: int | None = None) -> list[int]:
    """The bucket of each word, or of the first `most`, which stored encoders depend on.

    They are those of scikit-learn's HashingVectorizer, which takes most of a second to import.
    """
    return [abs(mmh3.hash(word)) % _BUCKETS for word in _WORD.findall(text.lower())[:most]]


def _word_counts(column: pa.Array) -> csr_array:
    """[texts, buckets], kept while the column lives: a task fits and encodes it twice each."""
    if id(column) not in _counted:
        _counted[id(column)] = vstack(list(_chunk_counts(column)), "csr")
        weakref.finalize(column, _counted.pop, id(column), None)
    return _counted[id(column)]


def _chunk_counts(column: pa.Array) -> Iterator[csr_array]:
    yield csr_array((0, _BUCKETS), dtype=np.float32)
    for start in range(0, len(column), _CHUNK):
        # Hashing is done in Python, so each distinct run between spaces is hashed only once.
        texts = column.slice(start, _CHUNK).cast(pa.large_string()).fill_null("")
        runs = pc.ascii_split_whitespace(texts)
        coded = runs.flatten().dictionary_encode()
        words = pa.array(map(_buckets, coded.dictionary.to_pylist()), pa.list_(pa.int32()))
        uses = _counts(coded.indices, runs.offsets, len(words))
        yield uses @ _counts(words.values, words.offsets, _BUCKETS)


def _counts(members: pa.Array, offsets: pa.Array, width: int) -> csr_array:
    parts = np.ones(len(members), np.float32), members.to_numpy(), offsets.to_numpy()
    return csr_array(parts, shape=(len(offsets) - 1, width))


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
