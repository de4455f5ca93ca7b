"""The losses of attribute masking and context prediction."""

from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import InputError
from hetvec.models.gnn.messages import MessageGraph, Part, unordered
from hetvec.models.gnn.plan import plan_layers
from hetvec.models.sets.groups import Groups, closed_part
from hetvec.models.training.feed import Feed
from hetvec.models.training.loop import Learner, Loss
from hetvec.models.training.model import NodeModel

_LARGEST_WHOLE = 256
_NODES_PER_CENTRE = 16
_MOST_CENTRES = 2048


class PieceLearner(Learner):
    """Its examples are nodes. Where most lie in small components, a batch holds whole ones."""

    def __init__(self, model: NodeModel, feed: Feed) -> None:
        super().__init__(model, feed)
        self.examples, self.pieces = feed.graph.num_nodes, Groups.components(feed.graph)
        self.is_small = self.pieces.sizes[self.pieces.owners] <= _LARGEST_WHOLE

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.is_small.mean() < 0.5:
            return super().draw(count, rng)
        order = rng.permutation(len(self.pieces.sizes))
        enough = np.searchsorted(np.cumsum(self.pieces.sizes[order]), count) + 1
        return self.pieces.nodes_of(order[:enough])[:count]

    def nodes_in(self, batch: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """The batch, or this worker's share of all nodes, in random order."""
        return rng.permutation(
            np.arange(self.examples)[self.feed.team.own] if batch is None else batch
        )

    def around(self, seeds: np.ndarray, rng: np.random.Generator) -> Part:
        feed = self.feed
        if not feed.batching.sampled or not self.is_small[seeds].all():
            return feed.around(seeds, rng)
        nodes = np.sort(self.pieces.nodes_of(np.unique(self.pieces.owners[seeds])))
        return Part(nodes, closed_part(feed.whole.messages, nodes))


class Unmasker(PieceLearner):
    """A masked node's input is a learned vector, and a masked edge's is the mean of all edges'."""

    def __init__(self, model: NodeModel, feed: Feed, share: float, with_edges: bool) -> None:
        super().__init__(model, feed)
        widths, dim = list(feed.inputs.attribute_widths.values()), model.network.dim
        edges = feed.inputs.edges if with_edges else None
        if not any(widths) and not edges:
            raise InputError(
                "attribute-masking learns from properties, and this graph has none that is an "
                "input. Name some in the setting include, or use context-prediction or dgi."
            )
        self.share, self.widths = share, widths
        self.tokens = nn.Parameter(torch.zeros(len(widths), dim))
        self.node_heads = nn.ParameterList(torch.zeros(dim + 1, width) for width in widths)
        self.edge_head = nn.Linear(dim, edges.width) if edges else None

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, nodes = self.feed, self.nodes_in(batch, rng)
        count = max(1, round(self.share * len(nodes)))
        others = nodes[::-1][: count if self.edge_head else 0]
        part = self.around(np.union1d(nodes[:count], others), rng)
        masked = part.local(np.sort(nodes[:count]))
        messages, ends, edge_answers = mask_edges(part.messages, part.local(others), rng)
        plan = feed.plan(messages, np.concatenate([masked, ends.T.ravel()]))
        token = np.where(np.isin(plan.inputs, masked), messages.labels[plan.inputs], -1)

        def loss(done: float) -> Tensor:
            x, tokens = feed.projector(self.model)(part.nodes[plan.inputs]), feed.tensor(token)
            x = torch.where(tokens[:, None] < 0, x, self.tokens.index_select(0, tokens.clamp(0)))
            vectors = self.model.network(x, plan.to(feed.device.name))
            of_nodes, one, other = vectors.split([count, len(ends), len(ends)])
            total = self._node_error(of_nodes, part.nodes[masked])
            if self.edge_head and len(ends):
                guesses = self.edge_head(one + other)
                total = total + functional.mse_loss(guesses, feed.tensor(edge_answers))
            return total

        return loss

    def _node_error(self, vectors: Tensor, nodes: np.ndarray) -> Tensor:
        """The mean over `nodes`, which ascend, of each one's mean squared error."""
        rows = [x.to_dense() for x in self.feed.rows(nodes)]
        own = zip(vectors.split(list(map(len, rows))), rows, self.node_heads, strict=True)
        errors = (
            (h @ head[:-1] + head[-1] - x[:, : head.shape[1]]).square().sum()
            / max(head.shape[1], 1)
            for h, x, head in own
        )
        return torch.stack(list(errors)).sum() / len(nodes)


def mask_edges(
    messages: MessageGraph, nodes: np.ndarray, rng: np.random.Generator
) -> tuple[MessageGraph, np.ndarray, np.ndarray]:
    """Hide the attributes of one edge of each node: the messages, [edges, 2] ends, and the truth.

    Both directions are hidden, and so are the other edges between the same two nodes.
    """
    if messages.attributes is None:
        return messages, np.zeros((0, 2), np.int64), np.zeros(0)
    # A node's self message is its last.
    counts = np.diff(messages.indptr)[nodes] - 1
    nodes, counts = nodes[counts > 0], counts[counts > 0]
    chosen = messages.indptr[nodes] + rng.integers(counts)
    pairs = unordered(messages.source, messages.target)
    attributes = messages.attributes * ~np.isin(pairs, pairs[chosen])[:, None]
    ends = np.column_stack([messages.source[chosen], nodes])
    return replace(messages, attributes=attributes), ends, messages.attributes[chosen]


class ContextLearner(PieceLearner):
    """`context` is the second network, which reads the rings."""

    def __init__(self, model: NodeModel, feed: Feed, context: NodeModel) -> None:
        super().__init__(model, feed)
        self.context = context

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, centres = self.feed, self._centres(self.nodes_in(batch, rng))
        part, device = self.around(centres, rng), feed.device.name
        inner = feed.plan(part.messages, part.local(centres))
        depth = len(self.context.network.layers)
        rings, anchors, owners = context_rings(
            part.messages, part.local(centres), feed.settings.layers, depth
        )
        outer = plan_layers(rings, depth, anchors)
        shares = (1 / np.bincount(owners)[owners, None]).astype(np.float32)

        def loss(done: float) -> Tensor:
            vectors = feed.encode(self.model, part, inner)
            x = feed.projector(self.context)(part.nodes[outer.inputs])
            each = self.context.network(x, outer.to(device)) * feed.tensor(shares)
            contexts = torch.zeros_like(vectors).index_add(0, feed.tensor(owners), each)
            logits = vectors @ contexts.T / vectors.shape[1] ** 0.5
            own = logits.diagonal()
            rivals = functional.softplus(logits).sum() - functional.softplus(own).sum()
            return functional.softplus(-own).mean() + rivals / max(logits.numel() - len(own), 1)

        return loss

    def _centres(self, nodes: np.ndarray) -> np.ndarray:
        """One in each small component, and a few in the large ones."""
        small, large = nodes[self.is_small[nodes]], nodes[~self.is_small[nodes]]
        firsts = np.unique(self.pieces.owners[small], return_index=True)[1]
        return np.concatenate([small[firsts], large[::_NODES_PER_CENTRE]])[:_MOST_CENTRES]


def context_rings(
    messages: MessageGraph, centres: np.ndarray, hops: int, width: int
) -> tuple[MessageGraph, np.ndarray, np.ndarray]:
    """The messages within each centre's ring, the anchors, and each anchor's centre by position.

    A ring runs from `hops` - 1, or from its graph's last hop if that is nearer, `width` hops
    outwards. Anchors are its nodes within `hops` of the centre.
    """
    size = messages.num_nodes
    heard = csr_array(
        (np.ones(messages.num_messages), messages.source, messages.indptr), (size, size)
    )
    distance, _, nearest = dijkstra(
        heard, indices=centres, unweighted=True, min_only=True, return_predecessors=True
    )
    position = np.zeros(size, np.int64)
    position[centres] = np.arange(len(centres))
    reached = np.flatnonzero(nearest >= 0)
    owners, distance = position[nearest[reached]], distance[reached]
    begins = np.zeros(len(centres))
    np.maximum.at(begins, owners, np.minimum(distance, max(hops - 1, 1)))
    inside = (distance >= begins[owners]) & (distance <= begins[owners] + width)
    ring = np.full(size, -1)
    ring[reached[inside]] = owners[inside]
    source = ring[messages.source]
    within = (source == ring[messages.target]) & (source >= 0)
    rings = replace(messages, whole_degrees=None, importance=None).where(within)
    is_anchor = inside & (distance <= hops)
    return rings, reached[is_anchor], owners[is_anchor]
