"""The academic schema, and a graph of it that grows record by record."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.graph.graph import Edges, Graph, Nodes, Relation
from hetvec.graph.tables import plain_array

Record = dict[str, Any]

WROTE = Relation("Author", "WROTE", "Paper")
AFFILIATED_WITH = Relation("Author", "AFFILIATED_WITH", "Institution")
CITES = Relation("Paper", "CITES", "Paper")
PUBLISHED_IN = Relation("Paper", "PUBLISHED_IN", "Venue")
IN_FIELD = Relation("Paper", "IN_FIELD", "Field")
HAS_KEYWORD = Relation("Paper", "HAS_KEYWORD", "Keyword")
PART_OF = Relation("Field", "PART_OF", "Field")


def listed(record: Record, field: str) -> list[Any]:
    """A field that holds a list, and may be absent or null."""
    if not isinstance(values := record.get(field) or [], list):
        raise TypeError(f"{field} is not a list")
    return values


def abstract_from(positions: Mapping[str, list[int]]) -> str:
    """The text of an inverted index, which gives each word's positions."""
    placed = sorted((position, word) for word, each in positions.items() for position in each)
    return " ".join(word for _, word in placed)


class Corpus:
    """A node is made when first named, except a paper, which needs a record of its own."""

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self._rows: dict[str, dict[str, int]] = defaultdict(dict)
        self._names: dict[str, dict[int, str]] = defaultdict(dict)
        self._papers: dict[int, tuple[int | None, str | None]] = {}
        # Flat triples of source, target and the paper that states the edge, or -1.
        self._edges: dict[Relation, array[int]] = defaultdict(lambda: array("i"))

    def node(self, label: str, node_id: str, name: object = None) -> int:
        rows = self._rows[label]
        row = rows.setdefault(node_id, len(rows))
        if name:
            self._names[label].setdefault(row, str(name))
        return row

    def entity(self, label: str, node_id: str, name: object) -> None:
        """A node's own record, whose name is better than the one that a paper gave it."""
        row = self.node(label, node_id)
        if name:
            self._names[label][row] = str(name)

    def paper(
        self, paper_id: str, title: str | None, abstract: str | None, year: int | str | None
    ) -> int | None:
        """The paper's row, or None if it has been read before."""
        row = self.node("Paper", paper_id, title)
        if row in self._papers:
            self.dropped["second records of a paper"] += 1
            return None
        if not 0 <= (number := int(year or 0)) <= 9999:
            raise ValueError(f"{year!r} is not a year")
        self._papers[row] = number or None, "\n".join(filter(None, (title, abstract))) or None
        return row

    def edge(self, relation: Relation, source: int, target: int, paper: int = -1) -> None:
        self._edges[relation].extend((source, target, paper))

    def graph(self) -> Graph:
        """Each edge stands once, with the earliest year of the papers that state it."""
        size = len(self._rows["Paper"])
        # One more, so that an edge which no paper states has no year.
        years = np.full(size + 1, np.inf)
        for row, (year, _) in self._papers.items():
            years[row] = year or np.inf
        nodes = {label: self._nodes(label) for label in sorted(self._rows) if self._rows[label]}
        edges = {
            relation: _distinct(np.array(flat, np.int32).reshape(-1, 3), years)
            for relation, flat in sorted(self._edges.items())
        }
        whole = Graph(nodes, edges)
        recorded = np.isin(np.arange(size), list(self._papers))
        kept = whole.subgraph({"Paper": recorded})
        for relation, each in kept.edges.items():
            if lost := len(edges[relation]) - len(each):
                self.dropped[f"{relation.type} edges to papers that are not in the files"] = lost
        edges = {relation: each for relation, each in kept.edges.items() if len(each)}
        return Graph(kept.nodes, edges, dropped=dict(self.dropped))

    def _nodes(self, label: str) -> Nodes:
        rows = range(len(self._rows[label]))
        properties = {"name": _text_column(map(self._names[label].get, rows))}
        if label == "Paper":
            years, texts = zip(*(self._papers.get(row, (None, None)) for row in rows), strict=True)
            properties |= {"text": _text_column(texts), "year": pa.array(years, pa.int32())}
        return Nodes(_text_column(self._rows[label]), properties)


def _text_column(texts: Iterable[str | None]) -> pa.Array:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    encoded = (text and text.encode(errors="backslashreplace") for text in texts)
    return plain_array(pa.chunked_array([pa.array(encoded, pa.large_string())]))


def _distinct(triples: np.ndarray, years: np.ndarray) -> Edges:
    source, target, year = triples[:, 0], triples[:, 1], years[triples[:, 2]]
    order = np.lexsort((year, target, source))
    first = order[
        (np.diff(source[order], prepend=-1) != 0) | (np.diff(target[order], prepend=-1) != 0)
    ]
    unknown = np.isinf(year[first])
    dated = pa.array(np.where(unknown, 0, year[first]).astype(np.int32), mask=unknown)
    return Edges(source[first], target[first], {} if unknown.all() else {"year": dated})
