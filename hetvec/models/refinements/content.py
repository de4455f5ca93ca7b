"""HNE's encoders and loss, on the shared inputs and training loop."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import InputError, RunError
from hetvec.graph.embedding import Embedding
from hetvec.graph.features.encoder import check_properties
from hetvec.graph.graph import Graph
from hetvec.models import registry
from hetvec.models.adjacency import adjacency
from hetvec.models.base import Compute, Embedder
from hetvec.models.gnn.network import Network
from hetvec.models.ranking import blocks
from hetvec.models.refinements.hne import HneConfig
from hetvec.models.training.checkpoint import kept_space
from hetvec.models.training.feed import Feed
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import Learner, Loss, seeded, train
from hetvec.models.training.model import NodeModel
from hetvec.models.training.settings import TrainingSettings
from hetvec.models.training.stored import StoredEncoder
from hetvec.models.training.tables import Rows

_BATCH = 1024
# A batch's edges that end at one label share this many of its nodes, as their non-links.
_RIVALS = 32
_STRUCTURE_DIM = 64


class _Maps(nn.Module):
    def __init__(self, labels: int, dim: int) -> None:
        super().__init__()
        self.per_label = nn.ParameterDict({"map": torch.randn(labels, dim, dim) / dim**0.75})


class ContentModel(NodeModel):
    """For each label, a dense layer over a node's content, and a linear map to the common space."""

    def __init__(self, feed: Feed, config: HneConfig) -> None:
        maps = _Maps(len(feed.schema.labels), config.dim)
        super().__init__(Network(feed.schema, config.dim, [maps]), feed.inputs, node_dropout=0)
        self.maps, self.network.input_dropout = maps.per_label["map"], config.dropout

    def forward(self, rows: list[Rows]) -> Tensor:
        hidden = self.project(rows).split([len(x) for x in rows])
        return torch.cat([x @ own for x, own in zip(hidden, self.maps.unbind(), strict=True)])


class _Sample(NamedTuple):
    """Edges in runs of `counts` by their far end's label, and each run's rivals for that end.

    `pairs` numbers each edge's two labels. `link_weights` [edges] and `gap_weights` [edges, rivals]
    are the terms' shares of the loss.
    """

    near: np.ndarray
    far: np.ndarray
    rivals: np.ndarray
    counts: list[int]
    pairs: np.ndarray
    link_weights: np.ndarray
    gap_weights: np.ndarray


class PairLearner(Learner):
    """log(1 + exp(-y (z_i . z_j - t))), averaged within each pair of labels, which has its own t.

    Every edge is an example from either end.
    """

    head_pace = 5.0
    model: ContentModel

    def __init__(self, model: ContentModel, feed: Feed, config: HneConfig) -> None:
        super().__init__(model, feed)
        self._matrix: csr_array = adjacency(feed.graph, config.weight)
        self._bounds = np.array([*feed.graph.offsets.values(), feed.graph.num_nodes])
        self._labels = feed.whole.messages.labels.astype(np.int64)
        self.examples, self._penalty = self._matrix.nnz, config.penalty
        self.thresholds = nn.Parameter(torch.zeros(len(model.maps) * (len(model.maps) + 1) // 2))

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        assert batch is not None
        matrix, labels = self._matrix, self._labels
        batch = batch[np.argsort(matrix.indices[batch], kind="stable")]
        near, far = np.searchsorted(matrix.indptr, batch, "right") - 1, matrix.indices[batch]
        ends, counts = np.unique(labels[far], return_counts=True)
        spans = self._bounds[ends, None], self._bounds[ends + 1, None]
        rivals = rng.integers(*spans, (len(ends), _RIVALS))
        own = rivals.repeat(counts, axis=0)
        linked = matrix[near.repeat(_RIVALS), own.ravel()].reshape(own.shape) != 0
        unlinked = ~linked & (near[:, None] != own)

        kinds = np.unique(labels[near] * len(self._bounds) + labels[far], return_inverse=True)[1]
        share, weights = 1 / (2 * (kinds.max() + 1)), matrix.data[batch]
        links = share * weights / np.bincount(kinds, weights)[kinds]
        gaps = share * unlinked / np.bincount(kinds, unlinked.sum(axis=1)).clip(min=1)[kinds, None]
        low, high = np.sort([labels[near], labels[far]], axis=0)
        pairs, shares = high * (high + 1) // 2 + low, (x.astype(np.float32) for x in (links, gaps))
        sample = _Sample(near, far, rivals.ravel(), counts.tolist(), pairs, *shares)
        return lambda _: self._loss(sample)

    def _loss(self, sample: _Sample) -> Tensor:
        tensor, wanted = self.feed.tensor, sample[:3]
        nodes, places = np.unique(np.concatenate(wanted), return_inverse=True)
        # One gather, since the gradient of each would be as large as all the vectors.
        gathered = self.model(self.feed.rows(nodes)).index_select(0, tensor(places))
        near, far, rivals = gathered.split([len(x) for x in wanted])
        runs = zip(near.split(sample.counts), rivals.split(_RIVALS), strict=True)
        thresholds = self.thresholds.index_select(0, tensor(sample.pairs))
        links = functional.softplus(thresholds - (near * far).sum(dim=1))
        gaps = functional.softplus(torch.cat([x @ y.T for x, y in runs]) - thresholds[:, None])
        loss = links @ tensor(sample.link_weights) + (gaps * tensor(sample.gap_weights)).sum()
        return loss + self._penalty * self.model.maps.square().sum() / len(self.model.maps)


def embed(graph: Graph, config: HneConfig, compute: Compute) -> Embedding:
    check_properties(graph, config.include + config.exclude)
    if not adjacency(graph, config.weight).nnz:
        raise InputError("hne learns from edges, and this graph has none of weight above 0.")
    with seeded(compute):
        space = kept_space(compute, partial(_fit_space, graph, config))
        feed = content_feed(graph, space, config, compute)
        model = ContentModel(feed, config)
        report = train(PairLearner(model, feed, config), feed.settings, compute, "Training hne")
        vectors = _encode(model, feed, feed.placed)
    settings = config.model_dump(mode="json")
    stored = StoredEncoder("hne", settings, compute.seed, space, model.named_weights())
    report["features"] = space.features.report()
    if bare := _without_content(space):
        report["note"] = f"Placed by their edges, for lack of properties: {', '.join(bare)}."
    embedding = Embedding.of(graph, vectors, feed.placed, report=report)
    return replace(embedding, state=stored.to_state())


def extend(
    graph: Graph, live: Embedding, changed: np.ndarray, config: HneConfig, compute: Compute
) -> Embedding:
    """Encode the `changed` nodes' content. A label that the encoders never met gets no vectors."""
    stored = StoredEncoder.from_state(live.state)
    if stored is None or stored.objective != "hne":
        raise RunError("These vectors were not made by hne. Embed the graph again.")
    placed = changed & _of_labels(graph, list(live.labels))
    bare = changed & _of_labels(graph, _without_content(stored.space))
    with seeded(compute):
        feed = content_feed(graph, stored.space, config, compute, bare)
        model = ContentModel(feed, config)
        model.load_named_weights(stored.weights)
        placed &= feed.placed
        vectors = _encode(model.to(feed.device.name).eval(), feed, placed)
    embedding = Embedding.of(graph, vectors, placed, report={"device": feed.device.description})
    return replace(embedding, state=live.state)


def content_feed(
    graph: Graph,
    space: InputSpace,
    config: HneConfig,
    compute: Compute,
    changed: np.ndarray | None = None,
) -> Feed:
    """Each label's properties alone, or its structural vectors if it has none."""
    feed = Feed(graph, _training(config), replace(compute, workers=1))
    inputs = space.inputs(graph, compute, changed)
    tables = {
        label: np.ascontiguousarray(table[:, : inputs.attribute_widths[label] or None])
        for label, table in inputs.tables.items()
    }
    feed.load(replace(inputs, tables=tables))
    return feed


def _fit_space(graph: Graph, config: HneConfig, compute: Compute) -> InputSpace:
    space = InputSpace.fit(graph, _training(config), compute)
    bare = [label for label in _without_content(space) if len(graph.nodes[label])]
    if not any(space.features.columns.values()):
        raise InputError(
            "hne places nodes by their content, and no node has a property that it can use: text, "
            "numbers, categories or a list of numbers. Use metapath2vec, which needs none."
        )
    if not bare:
        return space
    settings = {"dim": _STRUCTURE_DIM, "weight": config.weight}
    walker = registry.create("metapath2vec", Embedder, settings, compute)
    return replace(space, structure=walker.embed(graph))


def _training(config: HneConfig) -> TrainingSettings:
    shared = config.model_dump(exclude={"penalty", "weight"})
    return TrainingSettings(**shared, structure_dim=0, sampling="always", batch_size=_BATCH)


def _without_content(space: InputSpace) -> list[str]:
    return [label for label, columns in space.features.columns.items() if not columns]


def _of_labels(graph: Graph, labels: list[str]) -> np.ndarray:
    sizes = [len(nodes) for nodes in graph.nodes.values()]
    return np.repeat([label in labels for label in graph.nodes], sizes)


@torch.no_grad()
def _encode(model: ContentModel, feed: Feed, wanted: np.ndarray) -> np.ndarray:
    vectors = np.zeros((len(wanted), model.network.dim), np.float32)
    for nodes in blocks(np.flatnonzero(wanted), 4 * model.network.dim):
        vectors[nodes] = model(feed.rows(nodes)).cpu().numpy()
    return vectors
