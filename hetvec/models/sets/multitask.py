"""The tasks of supervised graph-level pre-training, their loss, and their place in its folder."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from hetvec.errors import InputError, SettingsError, unknown
from hetvec.graph.features.columns import Category
from hetvec.graph.features.conventions import is_list
from hetvec.graph.graph import Graph
from hetvec.graph.sets import any_set, with_graph_nodes
from hetvec.models import registry
from hetvec.models.base import Encoder
from hetvec.models.sets.groups import Groups
from hetvec.models.sets.members import described, keeping
from hetvec.models.sets.network import graph_reader, on_graphs
from hetvec.models.sets.reading import Reader, standardiser
from hetvec.models.sets.supervised import GraphSupervised
from hetvec.models.training.checkpoint import kept_space
from hetvec.models.training.finetuning import shaped_like
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import Learner, Loss, seeded, train
from hetvec.models.training.model import NodeModel
from hetvec.models.training.repeat import REPEAT_FILE, Stage
from hetvec.models.training.stored import StoredEncoder, find_encoder

# Within the encoder's folder: a copy of the encoder that it went on from, and the answers.
START_FOLDER, _TASKS_FILE = "start", "tasks.safetensors"
_USUAL_TARGETS = ("label", "labels")


@dataclass(frozen=True, eq=False)
class Tasks:
    """Small graphs, each node's graph, and int8 [graphs, tasks] answers: 1, 0, or -1 if missing."""

    members: Graph
    owners: np.ndarray
    answers: np.ndarray

    @classmethod
    def of(cls, graph: Graph, targets: tuple[str, ...]) -> Tasks:
        graphs = any_set(graph := with_graph_nodes(graph))
        if graphs is None:
            raise InputError(
                "graph-supervised learns from a set of small graphs, and this is one graph. "
                "Use dgi or gpt-gnn."
            )
        columns = graph.nodes[graphs.label].properties
        names = [name.removeprefix(f"{graphs.label}.") for name in targets]
        names = names or [name for name in _USUAL_TARGETS if name in columns] or ["label"]
        for name in names:
            if name not in columns:
                what = f"property of {graphs.label}"
                raise SettingsError(f"{unknown(what, name, columns)} Name some in targets.")
        members, owners = graphs.members(graph)
        answers = np.hstack([_answers(name, columns[name]) for name in names])
        return cls(described(members), owners, answers)

    @classmethod
    def load(cls, folder: Path, members: Graph) -> Tasks:
        return cls(members, **load_file(folder / _TASKS_FILE))

    def save(self, folder: Path) -> None:
        save_file({"owners": self.owners, "answers": self.answers}, folder / _TASKS_FILE)

    def keeping(self, nodes: np.ndarray) -> Tasks:
        """Only the graphs of which the boolean array marks every node."""
        kept = ~np.isin(self.owners, self.owners[~nodes])
        rows, owners = np.unique(self.owners[kept], return_inverse=True)
        return Tasks(keeping(self.members, kept), owners, self.answers[rows])


class TaskLearner(Learner):
    """Binary cross-entropy, averaged over the answers that are known."""

    def __init__(
        self, model: NodeModel, reader: Reader, answers: np.ndarray, dropout: float
    ) -> None:
        super().__init__(model, reader.feed)
        self.reader, self.answers, self.dropout = reader, answers, dropout
        self.rows = np.flatnonzero((answers >= 0).any(axis=1))
        self.examples = len(self.rows)
        if not self.examples:
            raise InputError("No graph with a known target is left to pre-train on. Add some.")
        self.norm, self.head_pace = standardiser(reader.width(model))
        self.head = nn.Linear(reader.width(model), answers.shape[1])
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def prepare(self, batch: np.ndarray | None, rng: np.random.Generator) -> Loss:
        rows = self.rows[batch]
        reading = self.reader.prepare(rows, rng)

        def loss(done: float) -> Tensor:
            logits = self.head(functional.dropout(self.norm(reading(self.model)), self.dropout))
            answers = self.feed.tensor(self.answers[rows]).float()
            known = (answers >= 0).float()
            each = functional.binary_cross_entropy_with_logits(logits, answers, reduction="none")
            return (each * known).sum() / known.sum()

        return loss


def pretrain(method: GraphSupervised, graph: Graph, folder: Path) -> dict[str, Any]:
    method.config.check(with_graph_nodes(graph))
    tasks, name = Tasks.of(graph, method.config.targets), method.config.pretrained
    start = StoredEncoder.load(find_encoder(name)) if name else None
    stored, report = fit_tasks(method, tasks, start)
    stored.save(folder, tasks.members)
    tasks.save(folder)
    if name:
        # A repeat may be replaced later, so it must not be sealed with the rest.
        repeats = shutil.ignore_patterns(f"{Path(REPEAT_FILE).stem}.*")
        shutil.copytree(find_encoder(name), folder / START_FOLDER, ignore=repeats)
    return report


def fit_tasks(method: GraphSupervised, tasks: Tasks, start: StoredEncoder | None) -> Stage:
    members, compute = tasks.members, method.compute
    groups = Groups(tasks.owners, len(tasks.answers))
    if start and start.settings["encoder"] not in registry.names(Encoder):
        raise SettingsError(f"An encoder of {start.objective} cannot learn this. Name another.")
    encoder = method.encoder(start.settings["encoder"] if start else None)
    encoder = shaped_like(encoder, start, members) if start else encoder
    own = method.config.model_dump(mode="json", include={"targets", "pretrained"})
    network = encoder.config.model_dump(mode="json", exclude={"pretraining", "pretraining_epochs"})
    settings = {**network, **own, "encoder": encoder.name}
    dropout, encoder = encoder.config.dropout, on_graphs(encoder, members, groups)
    with seeded(compute):
        fit = partial(InputSpace.fit, members, encoder.config)
        space = start.space if start else kept_space(compute, fit)
        reader = graph_reader(encoder, members, groups, space, tasks.answers[:, :0])
        model = encoder.model(reader.feed)
        model.load_named_weights(start.weights if start else {})
        learner = TaskLearner(model, reader, tasks.answers, dropout)
        report = train(learner, encoder.config, compute, f"Pre-training {method.name}")
    report |= {"tasks": tasks.answers.shape[1], "features": space.report(members)}
    return StoredEncoder(method.name, settings, compute.seed, space, model.named_weights()), report


def _answers(name: str, column: pa.Array) -> np.ndarray:
    """A task for each class that recurs, but one for both of two that exclude each other."""
    known = pc.invert(pc.is_null(column, nan_is_null=True))
    if not pa.types.is_nested(column.type):
        column = pc.if_else(known, column.cast(pa.string()), None)
    classes = Category.fit(column) if Category.accepts(column.type) else None
    if classes is None:
        raise InputError(f"{name} holds no classes that recur and differ. Leave it out of targets.")
    answers = csr_array(classes.encode(column) > 0).toarray().astype(np.int8)
    answers[~known.to_numpy(zero_copy_only=False)] = -1
    return answers[:, :1] if classes.width == 2 and not is_list(column.type) else answers
