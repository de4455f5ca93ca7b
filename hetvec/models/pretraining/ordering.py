"""The graph that GPT-GNN generates on: ordered, masked, and with two copies of each target."""

from dataclasses import dataclass

import numpy as np

from hetvec.graph.hashing import mix
from hetvec.models.gnn.messages import MessageGraph, picked


@dataclass(frozen=True, eq=False)
class Generation:
    """A message graph's own nodes, as edge copies, followed by one attribute copy per `described`.

    The masked messages ran from `partner` to `target` on `channel`, ordered by target.
    """

    messages: MessageGraph
    is_target: np.ndarray
    described: np.ndarray
    target: np.ndarray
    partner: np.ndarray
    channel: np.ndarray


def order_and_mask(
    graph: MessageGraph,
    targets: np.ndarray,
    described: np.ndarray,
    masked_share: float,
    rng: np.random.Generator,
) -> Generation:
    """Generate `targets` in the order given, after all other nodes. `described` is some of them.

    No message runs from a target to an earlier node, so nothing that a target's attribute copy
    hears depends on the target's own attributes, at any depth.
    """
    size = graph.num_nodes
    position = np.zeros(size, np.int32)
    position[targets] = 1 + np.arange(len(targets))
    target, degrees = graph.target, np.diff(graph.indptr)
    of_source, of_target = position.take(graph.source), np.repeat(position, degrees)
    is_self = graph.channel >= graph.schema.first_self_channel
    keep = is_self | (of_source == 0) | (of_source < of_target)

    # The draw belongs to the pair, so its duplicates and its edges of other types go with it.
    maskable = np.flatnonzero(of_source < of_target)
    pair = target[maskable].astype(np.uint64) << np.uint64(32) | graph.source[maskable].view("u4")
    masked = maskable[mix(pair ^ rng.integers(2**63, dtype=np.uint64)) < masked_share * 2.0**64]
    keep[masked] = False
    observed = graph.where(keep)

    described = np.sort(described)
    counts = np.diff(observed.indptr)[described]
    copied = observed.messages_to(described)
    channel = observed.channel[copied]
    copies = np.repeat(np.arange(size, size + len(described), dtype=np.int32), counts)
    source = np.where(channel >= graph.schema.first_self_channel, copies, observed.source[copied])
    node, message = np.r_[:size, described], np.r_[: observed.num_messages, copied]
    messages = MessageGraph(
        graph.schema,
        graph.labels[node],
        np.concatenate([observed.indptr, observed.num_messages + np.cumsum(counts)]),
        np.concatenate([observed.source, source]),
        np.concatenate([observed.channel, channel]),
        picked(graph.times, node),
        picked(observed.weight, message),
        picked(observed.attributes, message),
        picked(observed.whole_degrees, node),
        None if graph.importance is None else graph.importance[:, node],
    )
    asked = target[masked], graph.source[masked], graph.channel[masked]
    return Generation(messages, position > 0, described, *asked)
