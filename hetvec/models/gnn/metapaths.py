"""The meta-paths that a trained HGT attends to.

The paper chains the relations of largest attention and gives no formula, so the rule is ours: in
each layer, average each channel's share of a label's attention over heads and nodes, and multiply
the shares along chains of channels. A label's paths then weigh 1 in all.
"""

from collections import Counter
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from hetvec.models.gnn.hgt import HGT, HGTLayer
from hetvec.models.gnn.inference import Project, infer
from hetvec.models.gnn.messages import Channel, MessageGraph
from hetvec.models.gnn.plan import Block

# Hundreds of relations have millions of chains, nearly all of no weight.
_BEAM = 500


def learned_metapaths(
    network: HGT,
    graph: MessageGraph,
    project: Project,
    nodes: np.ndarray | None = None,
    top: int = 5,
) -> list[dict[str, Any]]:
    """The `top` paths from each label of `nodes`, heaviest first, as JSON values.

    A path reads outwards from the node that it informs. Self messages add no step, so a path of
    one node is the attention that nodes keep for themselves.
    """
    channels = graph.schema.channels
    mass = np.zeros((len(network.layers), len(channels)))

    def watch(depth: int, x: Tensor, block: Block) -> Tensor:
        x, attention = cast(HGTLayer, network.layers[depth]).with_attention(x, block)
        per_message = attention.mean(1).cpu().double()
        mass[depth] += torch.bincount(block.channel.cpu(), per_message, len(channels)).numpy()
        return x

    infer(network, graph, project, nodes, step=watch)
    shares = [_shares(channels, layer) for layer in mass[::-1]]
    return [
        {"label": label, "path": _pattern(label, path), "weight": weight}
        for label in shares[0]
        for path, weight in _chains(label, shares).most_common(top)
    ]


def _shares(channels: tuple[Channel, ...], mass: np.ndarray) -> dict[str, dict[Channel, float]]:
    """For each label that hears anything, each channel's part of its attention."""
    heard: dict[str, dict[Channel, float]] = {}
    for channel, amount in zip(channels, mass.tolist(), strict=True):
        if amount > 0:
            heard.setdefault(channel.target, {})[channel] = amount
    return {
        label: {channel: amount / sum(amounts.values()) for channel, amount in amounts.items()}
        for label, amounts in heard.items()
    }


def _chains(
    label: str, shares: list[dict[str, dict[Channel, float]]]
) -> Counter[tuple[Channel, ...]]:
    paths: Any = Counter({(): 1.0})
    for layer in shares:
        longer: Any = Counter()
        for path, weight in paths.most_common(_BEAM):
            for channel, share in layer.get(path[-1].source if path else label, {}).items():
                longer[path if channel.direction == "self" else (*path, channel)] += weight * share
        paths = longer
    return paths


def _pattern(label: str, path: tuple[Channel, ...]) -> str:
    arrows = {"forward": "<-[{}]-", "reverse": "-[{}]->"}
    steps = (f"{arrows[step.direction].format(step.type)}({step.source})" for step in path)
    return f"({label}){''.join(steps)}"
