"""Each node's largest personalised PageRank scores, by local pushes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit

from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.plan import Plan, plan_layers
from hetvec.models.parallel import in_parallel

_JOB_SOURCES = 256


class Push(NamedTuple):
    """A walk restarts with chance `restart`. A score is at most `tolerance` x degree too low."""

    restart: float
    tolerance: float
    top_k: int


def top_scores(
    graph: MessageGraph, sources: np.ndarray, push: Push
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and their scores, both [sources, top_k]. Places left over have the score 0.

    Walks follow messages backwards, self messages too. A source takes at most about
    1 / (restart * tolerance) steps beside its own degree, on a graph of any size.
    """
    weight = np.empty(0, np.float32) if graph.weight is None else graph.weight
    arrays = graph.indptr, graph.source, weight, graph.degrees
    nodes = np.zeros((len(sources), push.top_k), np.int32)
    scores = np.zeros(nodes.shape, np.float32)

    def run(first: int) -> None:
        own = slice(first, first + _JOB_SOURCES)
        _push(*arrays, sources[own], push.restart, push.tolerance, nodes[own], scores[own])

    list(in_parallel(run, range(0, len(sources), _JOB_SOURCES)))
    return nodes, scores


def plan_top(graph: MessageGraph, wanted: np.ndarray, push: Push) -> Plan:
    """A plan of one block, in which each wanted node hears its top nodes by their scores."""
    targets = np.unique(wanted).astype(np.int64)
    top, scores = top_scores(graph, targets, push)
    row, place = scores.nonzero()
    nodes, local = np.unique(np.concatenate([targets, top[row, place]]), return_inverse=True)
    messages = MessageGraph.from_messages(
        graph.schema,
        graph.labels[nodes],
        local[len(targets) :],
        local[row],
        np.zeros(len(row), np.int32),
        weight=scores[row, place],
    )
    plan = plan_layers(messages, 1, np.searchsorted(nodes, wanted))
    return replace(plan, inputs=nodes[plan.inputs])


@njit(nogil=True, cache=True)
def _push(
    indptr: np.ndarray,
    source: np.ndarray,
    weight: np.ndarray,
    degrees: np.ndarray,
    origins: np.ndarray,
    restart: float,
    tolerance: float,
    top: np.ndarray,
    top_score: np.ndarray,
) -> None:
    """Andersen, Chung and Lang's push. An origin is always pushed, so that a hub has a score."""
    size = len(degrees)
    residual, score = np.zeros(size, np.float32), np.zeros(size, np.float32)
    # A node is in the queue once at most, so a ring of this size cannot overflow.
    queue, seen, scored = (
        np.empty(size, np.int32),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
    )
    state = np.zeros(size, np.uint8)  # 0 unseen, 1 seen, 2 in the queue
    for row, origin in enumerate(origins):
        queue[0], seen[0], state[origin], residual[origin] = origin, origin, 2, 1
        head, tail, seen_count, scored_count = 0, 1, 1, 0
        while head < tail:
            node = queue[head % size]
            head += 1
            mass, residual[node], state[node] = residual[node], 0, 1
            if score[node] == 0:
                scored[scored_count] = node
                scored_count += 1
            score[node] += restart * mass
            share = (1 - restart) * mass / max(degrees[node], 1)
            for message in range(indptr[node], indptr[node + 1]):
                other = source[message]
                if state[other] == 0:
                    seen[seen_count], state[other] = other, 1
                    seen_count += 1
                residual[other] += share * weight[message] if len(weight) else share
                due = residual[other] >= tolerance * max(degrees[other], 1)
                if due and state[other] == 1:
                    queue[tail % size], state[other] = other, 2
                    tail += 1
        _keep_top(scored[:scored_count], score, top[row], top_score[row])
        for node in seen[:seen_count]:
            residual[node], score[node], state[node] = 0, 0, 0


@njit(nogil=True, cache=True)
def _keep_top(nodes: np.ndarray, score: np.ndarray, top: np.ndarray, best: np.ndarray) -> None:
    """Insert each node into a descending list, which most of them do not reach."""
    for node in nodes:
        place = len(best) - 1
        if score[node] > best[place]:
            while place and best[place - 1] < score[node]:
                top[place], best[place] = top[place - 1], best[place - 1]
                place -= 1
            top[place], best[place] = node, score[node]
