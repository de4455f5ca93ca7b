"""Finding nodes by name, synonym or id, whatever the case, accents, word order or a typo."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

# What a typed word is worth against a word of a name.
_WHOLE, _PREFIX, _TYPO = 1.0, 0.85, 0.6
_MAX_WORDS = 12


class Hit(NamedTuple):
    node: int
    text: str


class SearchIndex:
    """An inverted index from words to texts.

    Text `i` names node `owners[i]`. Among like matches, a node of higher `prominence` comes first.
    """

    def __init__(self, texts: pa.Array, owners: np.ndarray, prominence: np.ndarray) -> None:
        self._texts, self._owners = texts, owners
        self._fame = (prominence / prominence.max(initial=1))[owners]
        words, text_of_word = _words(texts)
        encoded = words.dictionary_encode()
        order = pc.sort_indices(encoded.dictionary).to_numpy()
        self._vocabulary = encoded.dictionary.take(order)
        word_ids = np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()]
        # Postings lie in the vocabulary's order, so all words with one prefix are one slice.
        self._postings = text_of_word[np.argsort(word_ids)]
        self._starts = np.r_[0, np.cumsum(np.bincount(word_ids, minlength=len(order)))]
        self._lengths = np.bincount(text_of_word, minlength=len(texts))
        self._spelt = self._by_length()

    def find(self, query: str, limit: int, favoured: Sequence[slice] = ()) -> list[Hit]:
        """The best nodes, each with the text that matched. `favoured` are ranges of nodes."""
        typed = _words(pa.array([query]))[0].to_pylist()[:_MAX_WORDS]
        matched = np.zeros(len(self._texts), np.int8)
        quality = np.zeros(len(self._texts), np.float32)
        for word in typed:
            worth = self._worth(word)
            matched += worth > 0
            quality += worth
        most = matched.max(initial=0)
        if 2 * most <= len(typed):
            return []
        found = np.flatnonzero(matched == most)
        quality, covered = quality[found] / most, np.minimum(most / self._lengths[found], 1)
        scores = 3 * quality + 0.5 * covered + self._fame[found] + (quality * covered == 1)
        for span in favoured:
            owners = self._owners[found]
            scores += 0.3 * ((span.start <= owners) & (owners < span.stop))
        shortlist = np.argpartition(-scores, min(10 * limit, len(found) - 1))[: 10 * limit]
        texts = self._texts.take(found[shortlist]).to_pylist()
        # Words ignore punctuation and order, which may be all that tells two ids apart.
        literal = [text.casefold() == query.strip().casefold() for text in texts]
        hits: dict[int, Hit] = {}
        for place in np.lexsort((shortlist, -(scores[shortlist] + literal))):
            node = int(self._owners[found[shortlist[place]]])
            hits.setdefault(node, Hit(node, texts[place]))
        return list(hits.values())[:limit]

    def _worth(self, word: str) -> np.ndarray:
        """For each text, the worth of its best match with `word`."""
        worth = np.zeros(len(self._texts), np.float32)

        def mark(first: int, stop: int, value: float) -> None:
            worth[self._postings[self._starts[first] : self._starts[stop]]] = value

        for edits, similar in self._misspelt(word):
            mark(similar, similar + 1, _TYPO / edits)
        first = bisect_left(self._vocabulary, word, key=str)
        mark(first, bisect_left(self._vocabulary, word + "\U0010ffff", key=str), _PREFIX)
        mark(first, bisect_right(self._vocabulary, word, key=str), _WHOLE)
        return worth

    def _misspelt(self, word: str) -> list[tuple[int, int]]:
        """(edits, word id) of the words a slip or two away, the furthest first."""
        if len(word) < 4 or not word.isalpha():
            return []
        allowed = 1 if len(word) < 8 else 2
        found = []
        for length in self._spelt.keys() & range(len(word) - allowed, len(word) + allowed + 1):
            ids, words = self._spelt[length]
            close = process.extract(
                word, words, scorer=OSA.distance, score_cutoff=allowed, limit=20
            )
            found += [(int(edits), int(ids[place])) for _, edits, place in close if edits]
        return sorted(found, reverse=True)

    def _by_length(self) -> dict[int, tuple[np.ndarray, list[str]]]:
        letters = pc.utf8_is_alpha(self._vocabulary).to_numpy(zero_copy_only=False)
        lengths = pc.utf8_length(self._vocabulary).to_numpy() * letters
        groups = {int(n): np.flatnonzero(lengths == n) for n in np.unique(lengths[letters])}
        return {n: (ids, self._vocabulary.take(ids).to_pylist()) for n, ids in groups.items()}


def _words(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Every word without case or accents, and the text that it is from. COVID19 is two words."""
    plain = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    for pattern, replacement in [
        (r"['\x{2019}]s\b|\p{Mn}", ""),
        # Han and kana are written without spaces, so each character counts as a word.
        (r"[\p{Han}\p{Hiragana}\p{Katakana}]|[0-9]+", r" \0 "),
        (r"[^\p{L}\p{M}\p{N} ]+", " "),
    ]:
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    split = pc.ascii_split_whitespace(plain)
    words = split.flatten()
    filled = pc.not_equal(words, "")
    return words.filter(filled), split.value_parent_indices().filter(filled).to_numpy()
