"""The tasks that a network is trained for: a label's classes, and a relation's partners."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import InputError
from hetvec.models.base import ClassProblem, LinkProblem
from hetvec.models.linear import probabilities
from hetvec.models.ranking import Predict, end_labels, training_pairs, validation_mrr
from hetvec.models.training.contrast import linked, partner_losses
from hetvec.models.training.feed import Feed
from hetvec.models.training.loop import Learner, Loss
from hetvec.models.training.model import NodeModel

_HIDDEN_SHARE = 0.3
_MOST_PAIRS = 4096
_MOST_RIVALS = 2048


def can_choose(problem: ClassProblem | LinkProblem) -> bool:
    """Fewer validation cases would pick an epoch by chance."""
    return len(problem.validation) >= 10


class ClassLearner(Learner):
    """A linear head, judged on validation rows by its Brier score."""

    head_pace = 6.0
    smoothing = 0.1

    def __init__(
        self, model: NodeModel, feed: Feed, problem: ClassProblem, width: int | None = None
    ) -> None:
        super().__init__(model, feed)
        self.problem = problem
        self.examples = len(problem.train)
        self.validates = can_choose(problem)
        self.head = nn.Linear(width or model.network.dim, len(problem.classes))
        # A random head would push pre-trained weights in random directions.
        nn.init.zeros_(self.head.weight)
        shares = torch.from_numpy((problem.train_targets.sum(axis=0) + 1) / (self.examples + 2))
        self.head.bias.detach().copy_(shares.logit() if problem.multilabel else shares.log())

    @property
    def first(self) -> int:
        """The index of the label's first node."""
        return self.feed.graph.offsets[self.problem.label]

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, chosen = self.feed, self.feed.team.own if batch is None else batch
        part, plan = feed.planned(self.first + self.problem.train[chosen], rng)
        return lambda done: self.error(self.head(feed.encode(self.model, part, plan)), chosen)

    def error(self, logits: Tensor, chosen: np.ndarray | slice) -> Tensor:
        """The loss of the `chosen` examples' logits."""
        targets = self.feed.tensor(self.problem.train_targets[chosen]).float()
        if self.problem.multilabel:
            return functional.binary_cross_entropy_with_logits(logits, targets)
        return functional.cross_entropy(logits, targets, label_smoothing=self.smoothing)

    def validate(self) -> float:
        chances = self.chances(self.vectors(self.problem.validation))
        return -float(np.square(chances - self.problem.validation_targets).sum(axis=1).mean())

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """What the head reads of these rows."""
        return self.feed.infer(self.model, self.first + rows)

    def predictor(self, vectors: np.ndarray, feed: Feed) -> Predict:
        """From every node's vector, the function that gives rows their class probabilities."""
        return lambda rows: self.chances(vectors[self.first + rows])

    def chances(self, vectors: np.ndarray) -> np.ndarray:
        weight, bias = (x.detach().cpu().numpy() for x in self.head.parameters())
        return probabilities(vectors @ weight.T + bias, self.problem.multilabel)


class LinkLearner(Learner):
    """Scores a pair by a cosine and the partner's popularity, as attention cannot count.

    Each step hides the pairs that it predicts from the network and from the popularity.
    """

    head_pace = 4.0

    def __init__(self, model: NodeModel, feed: Feed, problem: LinkProblem) -> None:
        super().__init__(model, feed)
        graph, self.problem = feed.graph, problem
        self.queries, self.partners = (graph.span(label) for label in end_labels(problem))
        self.pairs = self._pairs(feed)
        self.degrees = self._degrees(self.pairs)
        self.examples = len(self.pairs)
        if not self.examples:
            raise InputError(f"{problem.relation} has no edges to learn from. Hold fewer out.")
        self.validates = can_choose(problem)
        self.mrr = validation_mrr(graph, problem) if self.validates else None
        self.transform = nn.Parameter(torch.eye(model.network.dim))
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(5.0)))
        self.popularity_weight = nn.Parameter(torch.tensor(1.0))

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        feed, size, relation = self.feed, len(self.degrees), self.problem.relation
        hidden = min(math.ceil(_HIDDEN_SHARE * self.examples), _MOST_PAIRS)
        pairs = self.pairs[self.draw(hidden, rng) if batch is None else batch[:hidden]]
        most = _MOST_RIVALS if batch is None else feed.batching.size
        rivals = self._first + rng.choice(size, min(size, most), replace=False)
        queries, query_of_pair = np.unique(pairs[:, 0], return_inverse=True)
        partners = np.concatenate([pairs[:, 1], rivals])
        wanted = np.concatenate([queries, partners])
        part = feed.around(wanted, rng)
        plan = feed.plan(part.messages.without(relation, part.local(pairs)), part.local(wanted))
        degrees = (self.degrees - self._degrees(pairs))[partners - self._first]
        degrees = degrees / max(1 - len(pairs) / self.examples, 0.5)
        excluded = linked(feed.whole.messages, feed.schema.channel_of(relation), queries, rivals)

        def loss(done: float) -> Tensor:
            vectors = feed.encode(self.model, part, plan)
            left, right = vectors.split([len(queries), len(partners)])
            left, query = self._left(left), feed.tensor(query_of_pair)
            right, others = self._right(right, degrees).split([len(pairs), len(rivals)])
            true = (left.index_select(0, query) * right).sum(dim=1)
            return partner_losses(true, query, left, others, excluded).mean()

        return loss

    def validate(self) -> float:
        assert self.mrr is not None
        ends = np.r_[self.queries, self.partners]
        vectors = np.zeros((self.feed.graph.num_nodes, self.model.network.dim), np.float32)
        vectors[ends] = self.feed.infer(self.model, ends)
        return self.mrr(self.predictor(vectors, self.feed))

    @torch.no_grad()
    def predictor(self, vectors: np.ndarray, feed: Feed) -> Predict:
        """From every node's vector, the function that scores query rows against all partners."""
        degrees = self._degrees(self._pairs(feed))
        left = self._left(self.feed.tensor(vectors[self.queries])).cpu().numpy()
        right = self._right(self.feed.tensor(vectors[self.partners]), degrees).cpu().numpy()
        return lambda rows: left[rows] @ right.T

    @property
    def _first(self) -> int:
        return self.partners.start

    def _pairs(self, feed: Feed) -> np.ndarray:
        """The relation's distinct edges, as the indices of (query, partner)."""
        edges = training_pairs(feed.graph, self.problem)
        query, partner = (edges + np.array([self.queries.start, self._first], np.int64)).T
        return np.column_stack(np.divmod(np.unique(query << 32 | partner), 1 << 32))

    def _degrees(self, pairs: np.ndarray) -> np.ndarray:
        return np.bincount(pairs[:, 1] - self._first, minlength=self.partners.stop - self._first)

    def _left(self, vectors: Tensor) -> Tensor:
        unit = functional.normalize(vectors @ self.transform) * self.log_sharpness.exp()
        return torch.column_stack([unit, self.popularity_weight.expand(len(unit))])

    def _right(self, vectors: Tensor, degrees: np.ndarray) -> Tensor:
        popularity = self.feed.tensor(np.log1p(degrees).astype(np.float32))
        return torch.column_stack([functional.normalize(vectors), popularity])
