"""How a new embedding relates to the live one, and rotating it onto that."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from hetvec.graph.embedding import Embedding, LabelVectors, most_similar, unit_rows

ROTATION = "rotation onto the live run"
NEIGHBOURS = 10
_SAMPLE = 20_000
_QUERIES = 500


def rotated_onto(new: Embedding, live: Embedding) -> Embedding:
    """`new` under the rotation that brings it nearest to `live`, which its state keeps."""
    products = [
        unit_rows(ours.vectors[rows]).T @ unit_rows(theirs.vectors[live_rows])
        for ours, rows, theirs, live_rows in _shared(new, live, _SAMPLE)
    ]
    if not products:
        return new
    left, _, right = np.linalg.svd(np.sum(products, axis=0, dtype=np.float64))
    rotation = (left @ right).astype(np.float32)
    return replace(_rotated(new, rotation), state={**new.state, ROTATION: rotation})


def in_own_space(work: Callable[[Embedding], Embedding], live: Embedding) -> Embedding:
    """Give a method `live` as it made it, which its state fits, and rotate its answer to match."""
    if (rotation := live.state.get(ROTATION)) is None:
        return work(live)
    state = {name: array for name, array in live.state.items() if name != ROTATION}
    made = work(replace(_rotated(live, rotation.T), state=state))
    return replace(_rotated(made, rotation), state={**made.state, ROTATION: rotation})


def _rotated(embedding: Embedding, rotation: np.ndarray) -> Embedding:
    """The same cosines in other coordinates."""
    labels = {
        label: replace(
            part,
            vectors=part.vectors @ rotation,
            context=None if part.context is None else part.context @ rotation,
        )
        for label, part in embedding.labels.items()
    }
    return replace(embedding, labels=labels)


def same_space(new: Embedding, live: Embedding) -> bool:
    """Whether a reader may safely meet a mix of both embeddings' vectors.

    The typical node must point nearly where it did, and no label may have turned away. A label's
    mean is taken out first, since a shared mean makes unrelated vectors look alike.
    """
    if new.dim != live.dim:
        return False
    cosines = []
    for ours, rows, theirs, live_rows in _shared(new, live, _SAMPLE):
        for table, old in [(ours.vectors, theirs.vectors), (ours.context, theirs.context)]:
            if table is None or old is None:
                if table is not old:
                    return False
                continue
            after, before = unit_rows(table[rows]), unit_rows(old[live_rows])
            mean = before.mean(axis=0) if len(rows) > NEIGHBOURS else 0
            # Nodes that all share one vector have nothing left once it is taken out.
            unmoved = np.abs(after - before).max(axis=1) < 1e-4
            centred = np.sum(unit_rows(after - mean) * unit_rows(before - mean), axis=1)
            cosines.append(np.where(unmoved, 1, centred))
    return (
        bool(cosines)
        and float(np.median(np.concatenate(cosines))) >= 0.7
        and all(np.median(part) >= 0.4 for part in cosines if len(part) > NEIGHBOURS)
    )


def neighbours_kept(new: Embedding, live: Embedding) -> float | None:
    """How many of its 10 nearest nodes of its own label a node keeps, on average over a sample."""
    kept, sizes = [], []
    for ours, rows, theirs, live_rows in _shared(new, live):
        if len(rows) > NEIGHBOURS + 1:
            queries = _spread(len(rows), _QUERIES)
            after = _neighbours(ours.vectors[rows], queries)
            before = _neighbours(theirs.vectors[live_rows], queries)
            kept.append((after[:, :, None] == before[:, None, :]).sum() / len(queries))
            sizes.append(len(rows))
    return round(float(np.average(kept, weights=sizes)), 2) if kept else None


def _neighbours(vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return most_similar(vectors[queries], vectors, NEIGHBOURS, leave_out=queries)[0]


def _shared(
    new: Embedding, live: Embedding, most: int | None = None
) -> Iterator[tuple[LabelVectors, np.ndarray, LabelVectors, np.ndarray]]:
    """For each label, both parts and the rows in each of the nodes that they share."""
    for label, ours in new.labels.items():
        if theirs := live.labels.get(label):
            live_rows = theirs.nodes.rows_of(ours.nodes.ids)
            rows = np.flatnonzero(live_rows >= 0)
            if len(rows):
                rows = rows[_spread(len(rows), most or len(rows))]
                yield ours, rows, theirs, live_rows[rows]


def _spread(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
