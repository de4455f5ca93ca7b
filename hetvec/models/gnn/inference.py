"""Exact inference, one layer at a time, in bounded memory."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor

from hetvec.models.distributed.team import ALONE, Team
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.network import Network
from hetvec.models.gnn.plan import Block, plan_layers

Project = Callable[[np.ndarray], Tensor]
Step = Callable[[int, Tensor, Block], Tensor]

_CPU_BYTES = 2**30
_PLAN_BYTES = 64  # per message, while its block is built


@torch.no_grad()
def infer(
    network: Network,
    graph: MessageGraph,
    project: Project,
    nodes: np.ndarray | None = None,
    room: int | None = None,
    step: Step | None = None,
    team: Team = ALONE,
) -> np.ndarray:
    """The vectors of `nodes` (default: all), as a pass over the whole graph would give them.

    `project` gives the inputs, on the network's device, of nodes that are ordered by label.
    Beside two tables of vectors this takes about `room` bytes, or what one hub's neighbours need.
    `step(depth, x, block)` replaces the call of a layer, for those who watch it.
    Each worker of a `team` computes its own rows of every layer.
    """
    device = next(network.parameters()).device
    room = room or (
        torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else _CPU_BYTES
    )
    wanted = np.arange(graph.num_nodes) if nodes is None else np.asarray(nodes)
    needed = _needed(graph, wanted, len(network.layers))

    row = 4 * network.dim
    home = device if 2 * row * len(needed[0]) <= room else torch.device("cpu")
    per_message = _PLAN_BYTES + network.bytes_per_message
    if 3 * row * len(needed[0]) > room // 2:
        # A chunk cannot hold every node's input, key and value, so each message may bring its own.
        per_message += 3 * row
    else:
        room //= 2

    def table(
        members: np.ndarray, cost: np.ndarray, rows: Callable[[np.ndarray], Tensor]
    ) -> Callable[[np.ndarray], Tensor]:
        """Compute the rows of `members` in chunks, and return their look-up by node."""
        cuts = np.flatnonzero(np.diff(np.cumsum(cost[team.own]) // room)) + 1
        position = np.empty(graph.num_nodes, np.int64)
        position[members] = np.arange(len(members))
        vectors = torch.empty(len(members), network.dim, device=home)
        for chunk in np.split(members[team.own], cuts) if len(members) > team.rank else ():
            vectors[position[chunk[0]] : position[chunk[-1]] + 1 : team.size] = rows(chunk)
        team.complete(vectors)
        return lambda some: vectors.index_select(0, torch.from_numpy(position[some]).to(home))

    def layer(depth: int, below: Project, start: Project | None) -> Project:
        apply = partial(step, depth) if step else network.layers[depth]

        def rows(chunk: np.ndarray) -> Tensor:
            plan = plan_layers(graph, 1, chunk).to(device)
            starts = [start(chunk).to(device)] if start else []
            x = apply(below(plan.inputs).to(device), plan.blocks[0], *starts)
            return network.exit(x) if depth == len(network.layers) - 1 else x

        members = needed[depth + 1]
        degrees = graph.indptr[members + 1] - graph.indptr[members]
        return table(members, 8 * row + per_message * degrees, rows)

    cost = np.full(len(needed[0]), 16 * row)
    look_up = table(needed[0], cost, lambda chunk: network.entry(project(chunk)))
    start = look_up if network.restarts else None
    for depth in range(len(network.layers)):
        look_up = layer(depth, look_up, start)
    return look_up(wanted).cpu().numpy()


def _needed(graph: MessageGraph, wanted: np.ndarray, layers: int) -> list[np.ndarray]:
    """The nodes of the input and of each layer's output, ordered by label."""
    marked = np.zeros(graph.num_nodes, bool)
    marked[wanted] = True
    needed = [graph.by_label(marked)]
    for _ in range(layers):
        if len(needed[0]) < graph.num_nodes:
            _mark_sources(graph.indptr, graph.source, needed[0], marked)
        needed.insert(0, graph.by_label(marked))
    return needed


@njit(nogil=True, cache=True)
def _mark_sources(
    indptr: np.ndarray, source: np.ndarray, targets: np.ndarray, marked: np.ndarray
) -> None:
    for node in targets:
        for other in source[indptr[node] : indptr[node + 1]]:
            marked[other] = True
