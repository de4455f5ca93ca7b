"""Pre-train GCC's encoder, and use it frozen or fine-tuned."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hetvec.errors import InputError, RunError, SettingsError
from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.graph import Edges, Graph, Nodes
from hetvec.graph.sets import GraphSet, any_set
from hetvec.graph.union import side_by_side
from hetvec.models.base import ClassProblem, Compute, Fit
from hetvec.models.gcc.coder import Coder, Contraster, ViewReader
from hetvec.models.gcc.method import CoderSettings, Gcc, GccConfig
from hetvec.models.gcc.views import Viewer
from hetvec.models.linear import classify_rows
from hetvec.models.sets.groups import Groups
from hetvec.models.sets.members import keeping
from hetvec.models.sets.problem import GraphProblem
from hetvec.models.sets.reading import ReadingLearner
from hetvec.models.sets.unseen import HeldOut
from hetvec.models.training.checkpoint import within
from hetvec.models.training.inputs import InputSpace, has_edges
from hetvec.models.training.loop import seeded, train
from hetvec.models.training.repeat import Report, Stage, as_stored, repeated, reported
from hetvec.models.training.stored import StoredEncoder, find_encoder, seen_graph


def pretrain(method: Gcc, graph: Graph, folder: Path) -> Report:
    if method.config.pretrained:
        raise SettingsError("gcc starts afresh. Give all the graphs at once, each with --graph.")
    graphs = any_set(graph)
    graph = graphs.members(graph)[0] if graphs else graph
    stored, report = _contrast(graph, method.config, method.compute)
    stored.save(folder, graph)
    return report


def embed(method: Gcc, graph: Graph, start: Embedding | None) -> Embedding:
    """A warm start keeps the encoder as it is, since that suits any graph."""
    config, compute = method.config, method.compute
    earlier = StoredEncoder.from_state(start.state) if start else None
    report: Report = {"warm_start": False}
    if config.pretrained:
        stored = _load(find_encoder(config.pretrained), config)
    elif earlier and earlier.settings == _recipe(config):
        stored, report = earlier, {"warm_start": True}
    else:
        stored, report = _contrast(graph, config, compute)
    return _vectors(stored, graph, has_edges(graph), method, report)


def extend(method: Gcc, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
    stored = StoredEncoder.from_state(live.state)
    if stored is None or stored.objective != method.name:
        raise RunError("These vectors were not made by gcc. Embed the graph again.")
    return _vectors(stored, graph, changed & has_edges(graph), method, {})


def embed_together(method: Gcc, graphs: list[Graph], wanted: list[np.ndarray]) -> list[Embedding]:
    config, wanted = method.config, [x & has_edges(g) for x, g in zip(wanted, graphs, strict=True)]
    if not all(map(np.any, wanted)):
        raise InputError(
            "A role is read from edges, and the nodes on one side have none. Add some."
        )
    if config.pretrained:
        stored = _load(find_encoder(config.pretrained), config)
    else:
        stored = _contrast(side_by_side(list(map(_bare, graphs))), config, method.compute)[0]
    return [_vectors(stored, *each, method, {}) for each in zip(graphs, wanted, strict=True)]


def classify(method: Gcc, graph: Graph, problem: ClassProblem, folder: Path | None) -> Fit:
    config, compute = method.config, method.compute
    folder = folder or (find_encoder(config.pretrained) if config.pretrained else None)
    stored, earlier = _start(method, graph, problem, folder)
    graphs = problem.graphs if isinstance(problem, GraphProblem) else None
    first, rows = graph.offsets[problem.label], np.arange(len(graph.nodes[problem.label]))
    with seeded(compute):
        reader, model = _restored(stored, graph, method, graphs, 0 if graphs else first)
        report = {**reader.feed.report(), **reported(earlier)}
        if config.freeze:
            vectors = reader.vectors(model, rows)
            # Roles differ by small angles, which the penalty would smother without this scale.
            fit = classify_rows(vectors / (vectors.std(axis=0).mean() or 1), problem)
            return replace(fit, report=report)
        learner = ReadingLearner(model, reader, problem, dropout=0)
        report |= learner.fit(reader.gin.config, "Fine-tuning gcc")
        vectors = learner.vectors(rows)
    chosen = {"epochs": report["best_epoch"]}
    return Fit(lambda some: learner.chances(vectors[some]), chosen, report)


def _start(
    method: Gcc, graph: Graph, problem: ClassProblem, folder: Path | None
) -> tuple[StoredEncoder | None, Report]:
    """The encoder in `folder` or a new one, either without the sight of held-out small graphs."""
    config, compute = method.config, method.compute
    stored, held_out = folder and _load(folder, config), None
    if isinstance(problem, GraphProblem):
        members, owners = problem.graphs.members(graph)
        groups = Groups(owners, len(graph.nodes[problem.label]))
        held_out = HeldOut(members, groups, problem.held_out)
        graph = keeping(members, ~np.isin(owners, problem.held_out))
    if not stored or not folder:
        compute = within(compute, "pretraining")
        return _contrast(graph, config, compute) if graph.num_edges else (None, {})
    if held_out:
        keep, removed = held_out.allowed_in(seen := seen_graph(folder))
        if removed:
            recipe = GccConfig.model_validate({**stored.settings, "encoder": config.encoder})
            fit = partial(_contrast, seen := keeping(seen, keep), recipe)
            return repeated(stored, folder, removed, [seen], compute, fit)
    return as_stored(stored)


def _contrast(graph: Graph, config: GccConfig, compute: Compute) -> Stage:
    if not graph.num_edges:
        raise InputError("gcc learns from edges, and this graph has none. Add some.")
    with seeded(compute):
        reader = ViewReader(_viewer(graph, config, None), config, compute)
        model = reader.untrained()
        learner = Contraster(model, reader, config)
        report = train(learner, reader.gin.config, compute, "Pre-training gcc")
    space = InputSpace(FeatureEncoder({label: {} for label in graph.nodes}), {}, None, 1.0)
    stored = StoredEncoder(Gcc.name, _recipe(config), compute.seed, space, model.named_weights())
    return stored, report


def _recipe(config: GccConfig) -> dict[str, Any]:
    """The settings to store. `encoder` there names the method that can fine-tune the weights."""
    return config.model_dump(mode="json") | {"encoder": Gcc.name}


def _load(folder: Path, config: GccConfig) -> StoredEncoder:
    stored = StoredEncoder.load(folder)
    if stored.objective != Gcc.name:
        raise SettingsError(
            f"The stored encoder was made by {stored.objective}, not gcc. "
            "`hetvec pretrain gcc --name NAME` makes one."
        )
    stored.fixing(config, CoderSettings.model_fields)
    return stored


def _restored(
    stored: StoredEncoder | None, graph: Graph, method: Gcc, graphs: GraphSet | None, first: int
) -> tuple[ViewReader, Coder]:
    config = stored.fixing(method.config, CoderSettings.model_fields) if stored else method.config
    reader = ViewReader(_viewer(graph, config, graphs), config, method.compute, first)
    model = reader.untrained()
    if stored:
        model.load_named_weights(stored.weights)
    return reader, model


def _vectors(
    stored: StoredEncoder, graph: Graph, wanted: np.ndarray, method: Gcc, report: Report
) -> Embedding:
    with seeded(method.compute):
        reader, model = _restored(stored, graph, method, None, 0)
        vectors = np.zeros((graph.num_nodes, reader.width(model)), np.float32)
        vectors[wanted] = unit_rows(reader.vectors(model, np.flatnonzero(wanted)))
    embedding = Embedding.of(graph, vectors, wanted, report=reader.feed.report() | report)
    return replace(embedding, state=stored.to_state())


def _bare(graph: Graph) -> Graph:
    """The graph without properties, whose types might clash with another graph's."""
    nodes = {label: Nodes(own.ids) for label, own in graph.nodes.items()}
    return Graph(nodes, {name: Edges(own.source, own.target) for name, own in graph.edges.items()})


def _viewer(graph: Graph, config: CoderSettings, graphs: GraphSet | None) -> Viewer:
    return Viewer(graph, config.walk_length, config.restart, config.position_dim, graphs)
