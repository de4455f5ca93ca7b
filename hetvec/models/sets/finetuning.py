"""Train any encoder to classify small graphs, from scratch or from pre-trained weights."""

from pathlib import Path

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.graph import Graph
from hetvec.models import registry
from hetvec.models.base import Compute, Fit
from hetvec.models.ranking import Predict
from hetvec.models.sets.groups import Groups
from hetvec.models.sets.members import described, keeping
from hetvec.models.sets.multitask import START_FOLDER, Tasks, fit_tasks
from hetvec.models.sets.network import graph_reader, on_graphs
from hetvec.models.sets.problem import GraphProblem
from hetvec.models.sets.reading import GraphReader, ReadingLearner
from hetvec.models.sets.supervised import GraphSupervised
from hetvec.models.sets.unseen import HeldOut
from hetvec.models.training.checkpoint import within
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.finetuning import Start, fresh, shaped_like
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import seeded
from hetvec.models.training.repeat import Report, Stage, as_stored, repeated
from hetvec.models.training.stored import StoredEncoder, seen_graph
from hetvec.models.training.unsupervised import pretrain_afresh


def fit_graphs(
    method: NeuralEncoder, graph: Graph, problem: GraphProblem, folder: Path | None
) -> Fit:
    """Fit the problem, starting from the encoder in `folder` if there is one."""
    config, compute = method.config, method.compute
    config.check(graph, problem.hidden)
    members, groups = _members(graph, problem)
    if not groups.sizes[problem.train].any():
        raise InputError(f"No {problem.label} with a class has any nodes. Add its members.")
    if folder:
        method = shaped_like(method, StoredEncoder.load(folder), members)
    elif getattr(config, "norm", None) == "auto":
        method = type(method)(config.model_copy(update={"norm": "batch"}), compute)
    method = on_graphs(method, members, groups)
    with seeded(compute):
        if folder:
            stored, stages = _honest(folder, HeldOut(members, groups, problem.held_out), compute)
            start = Start.of(stored, *stages)
        else:
            start = fresh(method, keeping(members, ~np.isin(groups.owners, problem.held_out)))
        narrow = method.config.model_copy(update={"feature_dim": config.feature_dim or config.dim})
        own_space = InputSpace.fit(_holders(graph, problem), narrow, compute)

        def reader_of(graph: Graph, members: Graph, groups: Groups) -> GraphReader:
            own = own_space.inputs(_holders(graph, problem), compute).tables[problem.label]
            return graph_reader(method, members, groups, start.space, own)

        reader, rows = reader_of(graph, members, groups), np.arange(len(groups.sizes))
        model = method.model(reader.feed)
        model.load_named_weights(start.weights)
        learner = ReadingLearner(model, reader, problem, config.dropout)
        report = learner.fit(method.config, f"Training {method.name}")
        vectors = learner.vectors(rows)

    def predict_on(other: Graph) -> Predict:
        with seeded(compute):
            changed = reader_of(other, *_members(other, problem))
            moved = learner.standardised(changed.vectors(model, rows))
        return lambda some: learner.chances(moved[some])

    inputs, own_inputs = start.space.report(members), own_space.features.report()
    report["features"] = {key: inputs[key] | own_inputs[key] for key in inputs}
    chosen, report = {"epochs": report["best_epoch"]}, report | start.report
    return Fit(lambda some: learner.chances(vectors[some]), chosen, report, predict_on=predict_on)


def _members(graph: Graph, problem: GraphProblem) -> tuple[Graph, Groups]:
    members, owners = problem.graphs.members(graph)
    return described(members), Groups(owners, len(graph.nodes[problem.label]))


def _holders(graph: Graph, problem: GraphProblem) -> Graph:
    """The nodes that stand for the graphs, whose properties join the pooled vectors."""
    return Graph({problem.label: graph.nodes[problem.label]}, {})


def _honest(
    folder: Path, held_out: HeldOut, compute: Compute
) -> tuple[StoredEncoder, list[Report]]:
    """The stored encoder or, if it saw held-out graphs, one made by its recipe without them.

    The list has a report for each stage of its pre-training.
    """
    stored, seen = StoredEncoder.load(folder), seen_graph(folder)
    start, stages = None, list[Report]()
    if (folder / START_FOLDER).is_dir():
        start, stages = _honest(folder / START_FOLDER, held_out, within(compute, START_FOLDER))
    keep, removed = held_out.allowed_in(seen)

    def fit(compute: Compute) -> Stage:
        if stored.objective != GraphSupervised.name:
            return pretrain_afresh(stored.objective, stored.settings, keeping(seen, keep), compute)
        method = registry.create(stored.objective, GraphSupervised, stored.settings, compute)
        return fit_tasks(method, Tasks.load(folder, seen).keeping(keep), start)

    again, report = as_stored(stored)
    if removed or any(stage["repeated_without"] for stage in stages):
        graphs = keeping(seen, keep), held_out.graphs
        again, report = repeated(stored, folder, removed, graphs, compute, fit)
    return again, [*stages, report]
