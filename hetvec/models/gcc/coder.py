"""GCC's network, how it reads a node's subgraphs, and its contrastive loss."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.graph.graph import Edges, Graph, Nodes, Relation
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.gcc.method import GccConfig
from hetvec.models.gcc.views import Viewer, input_width
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.plan import plan_layers
from hetvec.models.pretraining.queue import AdaptiveQueue
from hetvec.models.sets.reading import Reader, Reading, pooled
from hetvec.models.training.contrast import partner_losses
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.feed import Feed
from hetvec.models.training.inputs import Inputs
from hetvec.models.training.loop import Learner, Loss
from hetvec.models.training.model import NodeModel

# Every view has this one label and relation, whichever graph it comes from.
_NODE = "node"
_SCHEMA = Graph(
    {_NODE: Nodes(pa.array([""]))},
    {Relation(_NODE, "edge", _NODE): Edges(np.zeros(0, np.int32), np.zeros(0, np.int32))},
)
_VIEWS_AT_ONCE = 128


class Coder(NodeModel):
    """A GIN, and a linear map from its pooled layers to a subgraph's vector."""

    def __init__(self, gin: NeuralEncoder, feed: Feed) -> None:
        super().__init__(gin.network(feed.schema), feed.inputs, node_dropout=0)
        self.readout = nn.Linear((gin.config.layers + 1) * gin.config.dim, gin.config.dim)

    def named_weights(self) -> dict[str, np.ndarray]:
        own = {f"readout.{name}": x.cpu().numpy() for name, x in self.readout.state_dict().items()}
        return super().named_weights() | {name: weight.copy() for name, weight in own.items()}

    def load_named_weights(self, stored: Mapping[str, np.ndarray]) -> None:
        super().load_named_weights(stored)
        for name, weight in self.readout.state_dict().items():
            weight.copy_(torch.tensor(stored[f"readout.{name}"]))


class ViewReader(Reader):
    """A row's vector is the mean of its views' unit vectors. Rows count from the node `first`."""

    def __init__(self, viewer: Viewer, config: GccConfig, compute: Compute, first: int = 0) -> None:
        self.viewer, self.first = viewer, first
        self.views = 1 if viewer.wholes else config.views
        names = {"dim", "layers", "epochs", "batches", "batch_size", "learning_rate"}
        plain = {"sampling": "always", "dropout": 0, "penalty": 0, "edge_dim": 0, "output": "relu"}
        settings = config.model_dump(include=names) | plain | {"norm": "batch"}
        self.gin = registry.create(config.encoder, NeuralEncoder, settings, compute)
        self.feed = self.gin.feed(_SCHEMA)
        width = input_width(config.position_dim)
        self.feed.load(Inputs({_NODE: np.zeros((1, width), np.float32)}, {_NODE: width}, {}, None))

    def untrained(self) -> Coder:
        return Coder(self.gin, self.feed).to(self.feed.device.name).eval()

    def width(self, model: NodeModel) -> int:
        return model.network.dim

    def prepare(self, rows: np.ndarray, rng: np.random.Generator) -> Reading:
        feed, views = self.feed, self.viewer.around(self.first + rows, rng)
        labels, channels = (np.zeros(len(x), np.int32) for x in (views.inputs, views.indices))
        messages = MessageGraph(feed.schema, labels, views.indptr, views.indices, channels)
        plan = plan_layers(messages, feed.settings.layers)
        owners = np.repeat(np.arange(len(rows)), np.diff(views.starts))

        def reading(model: NodeModel) -> Tensor:
            assert isinstance(model, Coder)
            x = model.project([feed.tensor(views.inputs)])
            sums = pooled(model, x, plan.to(feed.device.name), feed.tensor(owners), len(rows))
            return functional.normalize(model.readout(sums))

        return reading

    def chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.arange(_VIEWS_AT_ONCE, len(rows), _VIEWS_AT_ONCE))


class Contraster(Learner):
    """InfoNCE between two views of each centre, which is drawn by its degree to the power 3/4."""

    def __init__(self, model: Coder, reader: ViewReader, config: GccConfig) -> None:
        super().__init__(model, reader.feed)
        self.reader, self.config = reader, config
        self.mass = np.cumsum(reader.viewer.degrees**0.75)
        self.examples = int(np.count_nonzero(reader.viewer.degrees))
        self.keys: Coder | None = None
        if config.contrast == "moco":
            self.keys = deepcopy(model).requires_grad_(False)
            self.queue = AdaptiveQueue(1, config.queue, config.dim)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self.mass, rng.random(count) * self.mass[-1], side="right")

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        assert batch is not None
        one, other = self.reader.prepare(batch, rng), self.reader.prepare(batch, rng)

        def loss(done: float) -> Tensor:
            queries, centres = one(self.model) / self.config.temperature, batch
            if self.keys is None:
                keys = other(self.model)
            else:
                self._follow(self.keys)
                earlier, queued = self.queue.newest(0, 1)
                keys = torch.cat([other(self.keys), queued])
                centres = np.concatenate([batch, earlier])
                self.queue.push(0, self.feed.tensor(batch), keys[: len(batch)])
            true = (queries * keys[: len(batch)]).sum(dim=1)
            each = torch.arange(len(batch), device=true.device)
            return partner_losses(true, each, queries, keys, batch[:, None] == centres).mean()

        return loss

    @torch.no_grad()
    def _follow(self, keys: Coder) -> None:
        for key, query in zip(keys.parameters(), self.model.parameters(), strict=True):
            key.lerp_(query, 1 - self.config.momentum)
