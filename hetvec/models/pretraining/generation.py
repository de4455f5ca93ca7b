"""GPT-GNN's loss: generate attributes and masked edges, in one pass of the network."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import SettingsError
from hetvec.graph.features.text import HashedText
from hetvec.models.gnn.messages import Part
from hetvec.models.gnn.plan import Plan
from hetvec.models.pretraining.gpt_gnn import GptGnnConfig
from hetvec.models.pretraining.learner import Pretrainer
from hetvec.models.pretraining.ordering import Generation, order_and_mask
from hetvec.models.pretraining.queue import AdaptiveQueue
from hetvec.models.pretraining.words import WordGenerator
from hetvec.models.training.contrast import linked, partner_losses
from hetvec.models.training.feed import Feed
from hetvec.models.training.inputs import has_edges
from hetvec.models.training.loop import Loss
from hetvec.models.training.model import NodeModel

_TEMPERATURE = 0.2
_TARGET_SHARE = 0.3
# Limits on a step's work, so that neither a hub nor a large schema can make it slow.
_MOST_CHANNELS = 24
_MOST_QUERIES = 512
_MOST_PARTNERS = 8
_MOST_DESCRIBED = 1024
_MOST_TEXTS = 128


@dataclass(frozen=True, eq=False)
class _Questions:
    """One channel's masked edges. `query_of` is each partner's position in `queries`."""

    channel: int
    queries: np.ndarray
    query_of: np.ndarray
    partners: np.ndarray
    negatives: np.ndarray


class Generator(Pretrainer):
    def __init__(self, model: NodeModel, feed: Feed, config: GptGnnConfig) -> None:
        super().__init__(model, feed)
        self.config, graph = config, feed.graph
        dim, schema = model.network.dim, model.network.schema
        self.candidates = np.flatnonzero(has_edges(graph))
        self.examples = len(self.candidates)
        self.blank = nn.Parameter(torch.zeros(dim))
        self.edge_maps = nn.Parameter(torch.eye(dim).repeat(schema.first_self_channel, 1, 1))
        self.queue = AdaptiveQueue(schema.first_self_channel, config.queue, dim)
        self.decoders = nn.ModuleDict()
        self.writers = nn.ModuleDict()
        if not config.edge_weight and not any(feed.inputs.attribute_widths.values()):
            raise SettingsError("No node has attributes to generate, so edge_weight cannot be 0.")
        generated = graph.nodes if config.attribute_weight else {}
        for number, (label, nodes) in enumerate(generated.items()):
            if width := feed.inputs.attribute_widths[label]:
                self.decoders[str(number)] = nn.Linear(dim, width)
            text = feed.inputs.texts.get(label) if config.generate_text else None
            if text and (words := HashedText.fit(nodes.properties[text])):
                self.writers[str(number)] = WordGenerator(nodes.properties[text], words, dim)

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, config = self.feed, self.config
        count = math.ceil(_TARGET_SHARE * self.examples)
        nodes = self.candidates[self.draw(count, rng) if batch is None else batch[:count]]
        part = feed.around(nodes, rng)
        targets, labels = part.local(nodes), part.messages.labels
        by_label = (targets[labels[targets] == int(key)] for key in self.decoders)
        described = np.concatenate([targets[:0], *(own[:_MOST_DESCRIBED] for own in by_label)])
        generation = order_and_mask(part.messages, targets, described, config.masked_share, rng)
        questions = self._questions(generation, labels, rng) if config.edge_weight else []
        asked = [nodes for q in questions for nodes in (q.queries, q.partners, q.negatives)]
        asked.append(len(labels) + np.arange(len(generation.described)))
        if not any(map(len, asked)):
            return self.no_loss
        plan = feed.plan(generation.messages, np.concatenate(asked))

        def loss(done: float) -> Tensor:
            self.vary_structure(rng)
            vectors = self.encode(part, generation, plan)
            *of_edges, of_attributes = vectors.split([len(nodes) for nodes in asked])
            edges = self._edge_loss(part, questions, of_edges, done)
            attributes = self._attribute_loss(part.nodes[generation.described], of_attributes, rng)
            return config.edge_weight * edges + config.attribute_weight * attributes

        return loss

    def encode(self, part: Part, generation: Generation, plan: Plan) -> Tensor:
        """The vectors that a plan on the generation wants. Attribute copies start from `blank`."""
        feed, size = self.feed, len(part.nodes)
        originals = np.concatenate([np.arange(size), generation.described])[plan.inputs]
        # A target's structural vector was fitted on its masked edges, and would give them away.
        x = self.model.project(feed.rows(part.nodes[originals], generation.is_target[originals]))
        x = torch.where(feed.tensor(plan.inputs >= size)[:, None], self.blank, x)
        return self.model.network(x, plan.to(feed.device.name))

    def _questions(
        self, generation: Generation, labels: np.ndarray, rng: np.random.Generator
    ) -> list[_Questions]:
        questions = []
        channels = rng.permutation(np.unique(generation.channel))[:_MOST_CHANNELS]
        for channel in channels.tolist():
            own = np.flatnonzero(generation.channel == channel)
            queries, starts, counts = np.unique(
                generation.target[own], return_index=True, return_counts=True
            )
            chosen = rng.permutation(len(queries))[:_MOST_QUERIES]
            query_of = np.repeat(np.arange(len(chosen)), counts[chosen].clip(max=_MOST_PARTNERS))
            offsets = rng.integers(counts[chosen][query_of])
            partners = generation.partner[own[starts[chosen][query_of] + offsets]]
            peers = np.flatnonzero(labels == labels[partners[0]])
            negatives = rng.choice(peers, min(len(peers), self.config.negatives), replace=False)
            questions.append(_Questions(channel, queries[chosen], query_of, partners, negatives))
        return questions

    def _edge_loss(
        self, part: Part, questions: list[_Questions], vectors: list[Tensor], done: float
    ) -> Tensor:
        feed, total = self.feed, self.blank.new_zeros(())
        # Between equal weight for every relation and equal weight for every edge.
        weights = np.sqrt([len(each.queries) for each in questions])
        channels = np.array([each.channel for each in questions], np.int64)
        maps = self.edge_maps.index_select(0, feed.tensor(channels)).unbind()
        for number, each in enumerate(questions):
            queries, partners, negatives = vectors[3 * number : 3 * number + 3]
            queries = functional.normalize(queries @ maps[number]) / _TEMPERATURE
            query_of = feed.tensor(each.query_of)
            true = (queries.index_select(0, query_of) * functional.normalize(partners)).sum(dim=1)
            fresh_nodes, fresh = part.nodes[each.negatives], functional.normalize(negatives)
            queued_nodes, queued = self.queue.newest(each.channel, done)
            rivals = np.concatenate([fresh_nodes, queued_nodes])
            excluded = linked(feed.whole.messages, each.channel, part.nodes[each.queries], rivals)
            # The queue sharpens the estimate of the negatives' sum, and must not raise the loss.
            true = true + math.log(len(rivals) / len(fresh))
            others = torch.cat([fresh, queued])
            loss = partner_losses(true, query_of, queries, others, excluded).mean()
            total = total + loss * float(weights[number] / weights.sum())
            self.queue.push(each.channel, feed.tensor(fresh_nodes), fresh)
        return total

    def _attribute_loss(
        self, nodes: np.ndarray, vectors: Tensor, rng: np.random.Generator
    ) -> Tensor:
        feed, total, start = self.feed, self.blank.new_zeros(()), 0
        truths = zip(feed.graph.nodes, feed.rows(nodes), strict=True)
        for number, (label, truth) in enumerate(truths):
            own, key = slice(start, start := start + len(truth)), str(number)
            if not len(truth):
                continue
            guess = self.decoders[key](vectors[own])
            truth = truth.to_dense()[:, : guess.shape[1]]
            loss = 1 - functional.cosine_similarity(guess, truth).mean()
            if key in self.writers:
                few = rng.permutation(len(truth))[:_MOST_TEXTS]
                rows = nodes[own][few] - feed.graph.offsets[label]
                loss = loss + self.writers[key](vectors[own][feed.tensor(few)], rows)
            total = total + loss * (len(truth) / len(nodes))
        return total
