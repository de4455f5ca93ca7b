"""A score for vectors on a graph with no named task: can they find edges that they never saw?"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.graph import Graph, Relation
from hetvec.graph.hashing import node_keys
from hetvec.graph.merging import leaders
from hetvec.tasks.metrics import Evaluation, rank_evaluation
from hetvec.tasks.splits import draws, pair_keys

_HELD_SHARE = 0.05
_MOST_TESTED = 5000
_RIVALS = 1000

# By relation, the rows of its hidden edges and their draws.
_Hidden = dict[Relation, tuple[np.ndarray, np.ndarray]]


class Probe:
    """Hides one joined pair in twenty, from every relation at once. Embed `graph`, then score.

    Each hidden edge's target is ranked by cosine against up to 1,000 nodes of its label. Edges and
    rivals are those with the lowest hashes, so runs on a growing graph share nearly all of them.
    Where the fit will `merge` nodes, a pair that other members still join is not tested.
    """

    def __init__(self, graph: Graph, seed: int = 0, merge: Mapping[str, str] | None = None) -> None:
        self._whole, self._seed = graph, seed
        self._keys = {label: node_keys(graph, label) for label in graph.nodes}
        kept, hidden = {}, {}
        for relation, edges in graph.edges.items():
            sources = self._keys[relation.source][edges.source]
            targets = self._keys[relation.target][edges.target]
            draw = draws(pair_keys(sources, targets), seed)
            is_hidden = (draw < _HELD_SHARE) & (sources != targets)
            kept[relation] = edges.where(~is_hidden)
            hidden[relation] = np.flatnonzero(is_hidden), draw[is_hidden]
        self.graph = replace(graph, edges=kept)
        if merge:
            hidden = self._apart_when_merged(hidden, leaders(graph, merge))
        lowest = np.sort(np.concatenate([[0.0], *(draw for _, draw in hidden.values())]))
        limit = lowest[: _MOST_TESTED + 1][-1]
        self._tested = {relation: at[draw <= limit] for relation, (at, draw) in hidden.items()}

    def _apart_when_merged(self, hidden: _Hidden, leading: Mapping[str, np.ndarray]) -> _Hidden:
        keys = {**self._keys, **{label: self._keys[label][rows] for label, rows in leading.items()}}

        def pairs(graph: Graph, relation: Relation, rows: np.ndarray | slice) -> np.ndarray:
            edges = graph.edges[relation]
            ends = keys[relation.source][edges.source[rows]]
            return pair_keys(ends, keys[relation.target][edges.target[rows]])

        # A node is joined to itself, and so are the members of one merged node.
        joined = [pair_keys(own, own) for own in keys.values()]
        joined += [pairs(self.graph, relation, slice(None)) for relation in hidden]
        known = np.sort(np.concatenate(joined))
        apart = {}
        for relation, (rows, draw) in hidden.items():
            asked = pairs(self._whole, relation, rows)
            is_new = known.take(np.searchsorted(known, asked), mode="clip") != asked
            apart[relation] = rows[is_new], draw[is_new]
        return apart

    def score_embedding(self, embedding: Embedding) -> Evaluation:
        """Score vectors that were fitted on `graph`."""
        tested = [relation for relation, edges in self._tested.items() if len(edges)]
        rivals = {
            label: np.argsort(draws(self._keys[label], self._seed, "rivals"))[:_RIVALS]
            for label in {relation.target for relation in tested}
        }
        asked = {label: np.zeros(len(keys), bool) for label, keys in self._keys.items()}
        for relation in tested:
            edges, own = self._whole.edges[relation], self._tested[relation]
            asked[relation.source][edges.source[own]] = True
            asked[relation.target][np.append(edges.target[own], rivals[relation.target])] = True
        # Only these nodes' vectors are copied, since whole tables would double a fit's memory.
        few = replace(self._whole, edges={}).subgraph(asked)
        tables = [unit_rows(embedding.on(few, context)[0]) for context in (False, True)]
        places = {label: few.offsets[label] + np.cumsum(own) - 1 for label, own in asked.items()}
        parts: list[tuple[np.ndarray, ...]] = [(np.zeros(0, np.uint64),) * 2 + (np.zeros(0),) * 3]
        parts += [
            self._rank(relation, rivals[relation.target], places, *tables) for relation in tested
        ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        first = np.unique(columns[0], return_index=True)[1]
        first = first[columns[2][first] > 0]
        return rank_evaluation(*(column[first] for column in columns))

    def _rank(
        self,
        relation: Relation,
        rivals: np.ndarray,
        places: dict[str, np.ndarray],
        vectors: np.ndarray,
        context: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        edges, tested = self._whole.edges[relation], self._tested[relation]
        source, target = edges.source[tested], edges.target[tested]
        source_keys, target_keys = self._keys[relation.source], self._keys[relation.target]
        joined = self._whole.matrix(relation)
        is_rival = joined[source][:, rivals].toarray() == 0
        if relation.source == relation.target:
            is_rival &= (joined[rivals][:, source].toarray().T == 0) & (source[:, None] != rivals)

        def ranks(own: np.ndarray, others: np.ndarray) -> np.ndarray:
            ahead = (1 + np.sign(others - own[:, None])) / 2
            return 1 + (np.nan_to_num(ahead, nan=1) * is_rival).sum(axis=1, dtype=np.float64)

        queries, partners = vectors[places[relation.source][source]], places[relation.target]
        own = (queries * context[partners[target]]).sum(axis=1)
        others = queries @ context[partners[rivals]].T
        degree = np.bincount(self.graph.edges[relation].target, minlength=len(target_keys))
        return (
            pair_keys(source_keys[source], ~target_keys[target]),
            source_keys[source],
            is_rival.sum(axis=1),
            # Rounded, so that equal vectors tie although the two products are summed differently.
            ranks(own.round(4), others.round(4)),
            ranks(degree[target], degree[rivals]),
        )
