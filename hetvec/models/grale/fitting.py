"""Grale's steps: learn the similarity on labelled pairs, score all candidates, keep the best."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa
import torch

from hetvec.errors import InputError
from hetvec.graph.graph import Edges, Graph, Nodes, Relation
from hetvec.models.base import ClassProblem, Compute, Fit
from hetvec.models.grale.buckets import Buckets
from hetvec.models.grale.method import GraleConfig
from hetvec.models.grale.points import Points, kinds_of_feature
from hetvec.models.grale.similarity import Examples, Similarity, train
from hetvec.models.kernels import kernel
from hetvec.models.label_propagation.fitting import fit_labels
from hetvec.models.label_propagation.method import LabelPropagationConfig
from hetvec.models.parallel import in_parallel
from hetvec.models.training.loop import seeded

_MOST_POINTS = 20_000
_MOST_PAIRS = 400_000
# Even unrelated nodes often share a class, so an edge's weight must fall faster than its chance.
_SHARPNESS = 6


def fit_grale(graph: Graph, problem: ClassProblem, config: GraleConfig, seed: int) -> Fit:
    rng = np.random.default_rng(seed)
    points = points_of(graph, problem, config)
    model, steps = learn(points, problem, config, rng)
    edges, candidates = best_edges(points, model, config, rng)
    fit = propagate(graph.nodes[problem.label], edges, problem)
    report = {"features": list(points.names), "candidates": candidates, "edges": len(edges)}
    return Fit(fit.predict, {**fit.chosen, "steps": steps}, {**fit.report, **report}, edges=edges)


def points_of(graph: Graph, problem: ClassProblem, config: GraleConfig) -> Points:
    label, hidden = problem.label, [x for x in problem.hidden if isinstance(x, str)]
    encoder = config.features(graph, [label], hidden)
    if not (kinds := kinds_of_feature(graph, label, encoder)):
        raise InputError(
            f"{label} nodes have neither input properties nor relationships, so grale has nothing "
            "to compare them by. Give them some, or name a property in the setting include."
        )
    return Points.of(kinds, len(graph.nodes[label]))


def learn(
    points: Points, problem: ClassProblem, config: GraleConfig, rng: np.random.Generator
) -> tuple[Similarity, int]:
    """The similarity and its steps. A pair trains it only if both its points are training ones."""
    taught = rng.permutation(len(problem.train))[:_MOST_POINTS]
    judged = rng.permutation(len(problem.validation))[: _MOST_POINTS // 5]
    known = points.take(np.append(problem.train[taught], problem.validation[judged]))
    classes = np.vstack([problem.train_targets[taught], problem.validation_targets[judged]])
    pairs = _all_pairs(Buckets(known, config.hashes, config.bucket_size, rng))
    trains = pairs.max(axis=1) < len(taught)
    training = _examples(known, classes, pairs[trains], _MOST_PAIRS, rng)
    validation = _examples(known, classes, pairs[~trains], _MOST_PAIRS // 10, rng)
    with _one_thread(int(rng.integers(2**63))):
        model = Similarity(points, problem.train[taught], config)
        return model, train(model, known, training, validation, config, problem.chosen.get("steps"))


def best_edges(
    points: Points, model: Similarity, config: GraleConfig, rng: np.random.Generator
) -> tuple[Edges, int]:
    """From each point to its best candidates, the best first; and how many pairs were scored."""
    shape = len(points), min(config.neighbours, len(points))
    partners, logits = np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32)
    jobs, scored = Buckets(points, config.hashes, config.bucket_size, rng).jobs(), 0

    @torch.no_grad()
    def judged(job: Callable[[], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        pairs = job()
        cosines = torch.from_numpy(points.cosines(pairs))
        return pairs, model(towers, torch.from_numpy(pairs), cosines, config.tower_share).numpy()

    with _one_thread(), torch.no_grad():
        towers = model.towers(*model.inputs(points))
        for pairs, found in in_parallel(judged, jobs):
            _keep_best(pairs, found, partners, logits)
            scored += len(pairs)
    chances = torch.from_numpy(logits).sigmoid().numpy()
    kept = chances > config.threshold
    source = np.nonzero(kept)[0].astype(np.int32)
    columns = {"score": pa.array(chances[kept]), "weight": pa.array(chances[kept] ** _SHARPNESS)}
    return Edges(source, partners[kept], columns), scored


def propagate(nodes: Nodes, edges: Edges, problem: ClassProblem) -> Fit:
    """Label propagation over these edges alone."""
    joined = Graph({problem.label: nodes}, {Relation(problem.label, "", problem.label): edges})
    return fit_labels(joined, problem, LabelPropagationConfig())


def _one_thread(seed: int = 0) -> AbstractContextManager[None]:
    """The network is tiny, so torch's own threads would mostly wait for one another."""
    return seeded(Compute(seed, deterministic=True))


def _all_pairs(buckets: Buckets) -> np.ndarray:
    return np.concatenate([np.empty((0, 2), np.int32), *(job() for job in buckets.jobs())])


def _examples(
    points: Points, classes: np.ndarray, pairs: np.ndarray, most: int, rng: np.random.Generator
) -> Examples:
    """Where a point may have several classes, a pair shares their Jaccard index."""
    pairs = pairs[rng.choice(len(pairs), min(most, len(pairs)), replace=False)]
    first, second = np.packbits(classes, axis=1)[pairs.T]
    both, either = (np.bitwise_count(x).sum(axis=1) for x in (first & second, first | second))
    arrays = pairs, points.cosines(pairs), (both / either).astype(np.float32)
    return Examples(*map(torch.from_numpy, arrays))


@kernel
def _keep_best(
    pairs: np.ndarray, found: np.ndarray, partners: np.ndarray, logits: np.ndarray
) -> None:
    """Offer each pair to both its ends, whose rows of `logits` stay in falling order."""
    for pair in range(len(pairs)):
        for end in range(2):
            row, slot = pairs[pair, end], logits.shape[1] - 1
            if found[pair] > logits[row, slot]:
                while slot and found[pair] > logits[row, slot - 1]:
                    logits[row, slot] = logits[row, slot - 1]
                    partners[row, slot] = partners[row, slot - 1]
                    slot -= 1
                logits[row, slot], partners[row, slot] = found[pair], pairs[pair, 1 - end]
