"""Train the path ranker, choosing on validation edges, and predict with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from hetvec.graph.graph import Edges, Graph
from hetvec.models.base import Compute, Fit, LinkProblem
from hetvec.models.parallel import in_parallel
from hetvec.models.paths.counting import Cases
from hetvec.models.paths.evidence import Evidence
from hetvec.models.paths.method import PathsConfig
from hetvec.models.paths.network import Lists, Network, merged, training
from hetvec.models.ranking import ShortlistFit, end_labels, known_pairs, query_first

_MOST_CASES, _MOST_VALIDATION_CASES = 5000, 1000
_ENOUGH_TO_CHOOSE = 30
_COLD_SHARE = 0.25
_SHORTLISTED, _DRAWN = 96, 24
_USUAL_EPOCHS, _PATIENCE = 10, 4
_NETWORKS = 4
_FEWEST_SLOTS, _MOST_SLOTS, _SLOTS_PER_JOB = 64, 512, 3_000_000
_SLOTS_PER_TASK = 16_384


@dataclass(frozen=True, eq=False)
class _Attempt:
    """A network's mean validation loss by epoch, and each list's loss at the best one."""

    curve: list[float]
    losses: np.ndarray

    @property
    def epochs(self) -> int:
        return int(np.argmin(self.curve)) + 1


def fit_paths(graph: Graph, problem: LinkProblem, config: PathsConfig, compute: Compute) -> Fit:
    """Choose on the validation edges, then fit them too: a hidden edge needs no other graph."""
    rng = np.random.default_rng(compute.seed)
    pairs, known = known_pairs(graph, problem), len(graph.edges[problem.relation])
    loops_too = len(set(end_labels(problem))) == 2
    train = _cases(pairs[:known], _MOST_CASES, loops_too, rng)
    validation = _cases(pairs[known:], _MOST_VALIDATION_CASES, loops_too, rng)
    if not len(train):
        width = len(graph.nodes[end_labels(problem)[1]])
        return Fit(lambda rows: np.zeros((len(rows), width), np.float32))
    graph = graph.with_edges(problem.relation, Edges(*query_first(problem, pairs).T))
    evidence = Evidence(graph, problem, config, train)

    can_choose = len(problem.validation) >= _ENOUGH_TO_CHOOSE and len(validation) > 0
    chosen = {"epochs": min(_USUAL_EPOCHS, config.epochs), "embedding": False, **problem.chosen}
    plain_width = evidence.width
    if can_choose or chosen["embedding"]:
        others = {each: edges for each, edges in graph.edges.items() if each != problem.relation}
        evidence.use_embedding(config.embed(replace(graph, edges=others), compute))
    lists = _lists(evidence, [train, validation], rng)
    centre, scale = lists.standardise()

    report: dict[str, Any] = {"device": "cpu"}
    if can_choose:
        split = lists[: len(train)], lists[len(train) :]
        widths = dict.fromkeys([plain_width, lists.width])
        plain, *with_embedding = _each(
            lambda width: _attempt(*split, width, config.epochs, compute.seed), widths
        )
        best = next((each for each in with_embedding if _improves(each, plain)), plain)
        chosen = {"epochs": best.epochs, "embedding": best is not plain}
        report["validation"] = {"losses": best.curve}
    if not chosen["embedding"]:
        evidence.use_embedding(None)
    width = evidence.width

    def member(number: int) -> Network:
        networks = training(lists, width, np.random.default_rng([compute.seed, number]))
        return next(islice(networks, chosen["epochs"] - 1, None))

    network = merged(_each(member, range(_NETWORKS)))
    report["meta_paths"] = _importances(network, lists, evidence.metapaths)
    scorer = _Scorer(evidence, network.on_raw(centre[:width], scale[:width]))
    return ShortlistFit(
        scorer.predict, chosen, report, shortlist=scorer.shortlist, score_given=scorer.score_given
    )


def _each(work: Callable[[Any], Any], jobs: Iterable[Any]) -> list[Any]:
    """The products are tiny, so BLAS's own threads would only make these wait for one another."""
    with threadpool_limits(1):
        return list(in_parallel(work, jobs))


def _cases(pairs: np.ndarray, most: int, loops_too: bool, rng: np.random.Generator) -> Cases:
    """A sample of edges, and some of them again as their query's first."""
    pairs = pairs[loops_too | (pairs[:, 0] != pairs[:, 1])]
    warm = rng.choice(len(pairs), min(most, len(pairs)), replace=False)
    cold = warm[: int(_COLD_SHARE * len(warm))]
    queries, partners = pairs[np.concatenate([warm, cold])].T
    cases = Cases(queries, partners, np.arange(len(queries)) >= len(warm))
    return cases[rng.permutation(len(cases))]


def _lists(evidence: Evidence, parts: list[Cases], rng: np.random.Generator) -> Lists:
    """Each case's partner, its shortlist, and a few drawn partners that stand for all the rest."""
    cases = Cases(*map(np.concatenate, zip(*map(Cases.columns, parts), strict=True)))
    size = evidence.partners_of.shape[1]
    listed = min(_SHORTLISTED, size)
    drawn = rng.integers(size, size=(len(cases), _DRAWN if size > listed else 0))
    x = np.empty((len(cases), 1 + drawn.shape[1] + listed, evidence.width), np.float32)
    offsets = np.zeros(x.shape[:2], np.float32)

    def fill(chunk: slice) -> None:
        partners, x[chunk] = evidence.of_cases(cases[chunk], drawn[chunk], listed)
        queries, draws = np.broadcast_arrays(cases.queries[chunk, None], drawn[chunk])
        if draws.size:
            known = evidence.partners_of[queries.ravel(), draws.ravel()].reshape(draws.shape) > 0
            twice = (draws[:, :, None] == partners[:, None, -listed:]).any(axis=2)
            offsets[chunk, 1:-listed] = np.where(known | twice, -np.inf, np.log(size / _DRAWN))
        offsets[chunk][partners < 0] = -np.inf

    _each(fill, cases.chunks())
    return Lists(x, offsets)


def _attempt(train: Lists, validation: Lists, width: int, epochs: int, seed: int) -> _Attempt:
    curve: list[float] = []
    losses = []
    for network in islice(training(train, width, np.random.default_rng(seed)), epochs):
        losses.append(network.losses(validation))
        curve.append(float(losses[-1].mean()))
        if len(curve) - 1 - np.argmin(curve) >= _PATIENCE:
            break
    return _Attempt(curve, losses[np.argmin(curve)])


def _improves(attempt: _Attempt, plain: _Attempt) -> bool:
    """By more than one standard error."""
    gains = plain.losses - attempt.losses
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _importances(network: Network, lists: Lists, metapaths: list[str]) -> list[dict[str, Any]]:
    """Each metapath's share of the score that true partners would lose without it."""
    x = lists.x[:2000, 0, : len(network.weights)]
    absent, scores = lists.x[:200].min(axis=(0, 1)), network.scores(x)
    losses = np.zeros(len(metapaths))
    for column in range(len(metapaths)):
        lacking = x.copy()
        both = [column, len(metapaths) + column]
        lacking[:, both] = absent[both]
        losses[column] = max(0, np.mean(scores - network.scores(lacking)))
    return [
        {"path": metapaths[i], "weight": float(losses[i] / losses.sum())}
        for i in np.argsort(-losses)[:20]
        if losses[i] > 0
    ]


class _Scorer:
    """Scores a partner by its softmax share among its query's shortlist."""

    def __init__(self, evidence: Evidence, network: Network) -> None:
        self._evidence, self._network = evidence, network
        queries, self._size = evidence.partners_of.shape
        self._slots = int(np.clip(_SLOTS_PER_JOB // queries, _FEWEST_SLOTS, _MOST_SLOTS))

    def shortlist(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        return self._score(rows, np.zeros((len(rows), 0), np.int32), max(self._slots, 2 * size))

    def score_given(self, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
        return self._score(rows, partners, self._slots)[1][:, : partners.shape[1]]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Partners off the shortlist follow it, in order of popularity."""
        by_popularity = np.append(-1 / (1 + self._evidence.popularity), 0).astype(np.float32)
        scores = np.tile(by_popularity, (len(rows), 1))
        np.put_along_axis(scores, *self.shortlist(rows, 0), axis=1)
        return scores[:, :-1]

    def _score(
        self, rows: np.ndarray, given: np.ndarray, more: int
    ) -> tuple[np.ndarray, np.ndarray]:
        more = min(more, self._size)
        partners = np.empty((len(rows), given.shape[1] + more), np.int32)
        shares = np.empty(partners.shape, np.float32)
        step = max(1, _SLOTS_PER_TASK // partners.shape[1])

        def fill(start: int) -> None:
            part = slice(start, start + step)
            partners[part], x = self._evidence.of_queries(rows[part], given[part], more)
            logits = np.where(partners[part] < 0, -1e4, self._network.scores(x))
            total = logsumexp(logits[:, -more:], axis=1, keepdims=True)
            shares[part] = np.exp(np.minimum(logits - total, 80))

        _each(fill, range(0, len(rows), step))
        return partners, shares
