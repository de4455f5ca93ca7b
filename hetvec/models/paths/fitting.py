"""Train the path ranker, choosing on validation edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from hetvec.graph.graph import Edges, Graph
from hetvec.models.base import Compute, Fit, LinkProblem
from hetvec.models.paths.counting import Cases, side_by_side
from hetvec.models.paths.evidence import Evidence
from hetvec.models.paths.method import PathsConfig
from hetvec.models.paths.network import Lists, Network, merged, training
from hetvec.models.paths.scoring import Scorer
from hetvec.models.ranking import ShortlistFit, end_labels, is_gain, known_pairs, query_first

_MOST_CASES, _MOST_VALIDATION_CASES = 5000, 1000
_ENOUGH_TO_CHOOSE, _ENOUGH_TO_REHEARSE = 30, 150
_COLD_SHARE = 0.25
_SHORTLISTED, _DRAWN = 96, 24
_USUAL_EPOCHS, _PATIENCE = 10, 3
# A later epoch is better only if it lowers the loss by this share.
_WORTHWHILE = 0.002
_NETWORKS = 2


@dataclass(frozen=True, eq=False)
class _Attempt:
    """A network's mean validation loss by epoch, its best epoch, and each list's loss there."""

    curve: list[float]
    epochs: int
    losses: np.ndarray


def fit_paths(graph: Graph, problem: LinkProblem, config: PathsConfig, compute: Compute) -> Fit:
    """Choose on the validation edges, then fit them too: a hidden edge needs no other graph."""
    rng, pairs = np.random.default_rng(compute.seed), known_pairs(graph, problem)
    whole = graph.with_edges(problem.relation, Edges(*query_first(problem, pairs).T))
    if problem.rehearsal and len(problem.rehearsal[1]) >= _ENOUGH_TO_REHEARSE:
        taught_on, (cases, taught) = problem.rehearsal[0], _new_cases(problem, rng)
    else:
        taught_on, (cases, taught) = whole, _hidden_cases(pairs, problem, rng)
    if not taught:
        width = len(graph.nodes[end_labels(problem)[1]])
        return Fit(lambda rows: np.zeros((len(rows), width), np.float32))

    evidence = Evidence(taught_on, problem, config, cases[:taught])
    can_choose = len(problem.validation) >= _ENOUGH_TO_CHOOSE and len(cases) > taught
    chosen = {"epochs": min(_USUAL_EPOCHS, config.epochs), "embedding": False, **problem.chosen}
    plain_width = evidence.width
    if can_choose or chosen["embedding"]:
        evidence.embed(compute)
    lists = _lists(evidence, cases, rng)
    centre, scale = lists.scaling()

    def epochs(lists: Lists, width: int, number: int) -> Iterator[Network]:
        own = np.random.default_rng([compute.seed, number])
        return training(lists, centre[:width], scale[:width], own)

    def attempt(width: int) -> _Attempt:
        return _attempt(islice(epochs(lists[:taught], width, 0), config.epochs), lists[taught:])

    def member(number: int) -> Network:
        return next(islice(epochs(lists, evidence.width, number), chosen["epochs"] - 1, None))

    lists = lists.focused(next(epochs(lists, plain_width, _NETWORKS)))
    report: dict[str, Any] = {"device": "cpu"}
    if can_choose:
        plain, *with_embedding = side_by_side(attempt, sorted({plain_width, evidence.width}))
        best = next((x for x in with_embedding if is_gain(plain.losses - x.losses)), plain)
        chosen = {"epochs": best.epochs, "embedding": best is not plain}
        report["validation"] = {"losses": best.curve}
    if not chosen["embedding"]:
        evidence.embedding = None
    network = merged(side_by_side(member, range(_NETWORKS)))
    report["meta_paths"] = _importances(network, lists, evidence.metapaths)

    if taught_on is not whole:
        rehearsed, evidence = evidence, Evidence(whole, problem, config, evidence)
        if rehearsed.embedding:
            evidence.embed(compute)
    scorer = Scorer(evidence, network)
    return ShortlistFit(
        scorer.predict, chosen, report, shortlist=scorer.shortlist, score_given=scorer.score_given
    )


def _hidden_cases(
    pairs: np.ndarray, problem: LinkProblem, rng: np.random.Generator
) -> tuple[Cases, int]:
    """Samples of the training and then the validation edges, and how many the former are.

    Some edges come again as their query's first.
    """
    one_label, parts = problem.relation.source == problem.relation.target, []
    for own, most in zip(
        np.split(pairs, [len(pairs) - len(problem.validation)]),
        (_MOST_CASES, _MOST_VALIDATION_CASES),
        strict=True,
    ):
        own = own[own[:, 0] != own[:, 1]] if one_label else own
        warm = rng.choice(len(own), min(most, len(own)), replace=False)
        both = np.append(warm, warm[: int(_COLD_SHARE * len(warm))])
        cold = np.arange(len(both)) >= len(warm)
        parts.append(rng.permutation(np.column_stack([own[both], cold])))
    queries, partners, cold = np.concatenate(parts).T
    return Cases(queries, partners, cold > 0), len(parts[0])


def _new_cases(problem: LinkProblem, rng: np.random.Generator) -> tuple[Cases, int]:
    """The rehearsal's pairs, and how many of them train. The rest validate."""
    assert problem.rehearsal
    pairs = rng.permutation(query_first(problem, problem.rehearsal[1]))[:_MOST_CASES]
    # By query, since one record gives its query several pairs that are much alike.
    judged = rng.random(pairs[:, 0].max() + 1)[pairs[:, 0]] < 0.2 * bool(len(problem.validation))
    judged &= ~judged.all()
    return Cases(*pairs[np.argsort(judged, kind="stable")].T), int(np.sum(~judged))


def _lists(evidence: Evidence, cases: Cases, rng: np.random.Generator) -> Lists:
    """Each case's partner, a few drawn partners that stand for the rest, and its shortlist."""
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
        rivals = partners[:, 1:]
        offsets[chunk, 1:][(rivals < 0) | (rivals == partners[:, :1])] = -np.inf

    side_by_side(fill, cases.chunks())
    return Lists.of(x, offsets)


def _attempt(networks: Iterator[Network], validation: Lists) -> _Attempt:
    losses, best = [], 0
    for epoch, network in enumerate(networks):
        losses.append(network.losses(validation))
        if losses[-1].mean() < (1 - _WORTHWHILE) * losses[best].mean():
            best = epoch
        if epoch - best >= _PATIENCE:
            break
    return _Attempt([float(each.mean()) for each in losses], best + 1, losses[best])


def _importances(network: Network, lists: Lists, metapaths: list[str]) -> list[dict[str, Any]]:
    """Each metapath's share of the score that true partners would lose without it."""
    x = lists.x[:1000, 0, : len(network.weights)]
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
