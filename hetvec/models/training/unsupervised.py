"""Train an encoder on an objective; then store it, or take its vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hetvec.errors import InputError, RunError
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.training.checkpoint import kept_space
from hetvec.models.training.feed import Feed
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import seeded, train
from hetvec.models.training.model import NodeModel
from hetvec.models.training.objective import NeuralObjective
from hetvec.models.training.repeat import Stage
from hetvec.models.training.stored import StoredEncoder

# A retrain moves the weights gently: the structural inputs follow the graph's changes anyway.
_WARM_EPOCHS = 0.25
_WARM_RATE = 0.02


@dataclass(frozen=True, eq=False)
class Trained:
    stored: StoredEncoder
    model: NodeModel
    feed: Feed
    report: dict[str, Any]


def fit_objective(
    method: NeuralObjective, graph: Graph, start: StoredEncoder | None = None
) -> Trained:
    """Pre-train afresh, or go on from `start` in its space."""
    encoder = method.encoder()
    config, compute = encoder.config, method.compute
    if not graph.num_edges:
        raise InputError(f"{method.name} learns from edges, and this graph has none. Add some.")
    with seeded(compute):
        feed = encoder.feed(graph)
        network = encoder.network(feed.schema)
        if start is None:
            space = kept_space(compute, partial(InputSpace.fit, graph, config))
        else:
            space = kept_space(compute, partial(start.space.following, graph))
            epochs, rate = config.epochs * _WARM_EPOCHS, config.learning_rate * _WARM_RATE
            config = config.model_copy(update={"epochs": int(epochs) + 1, "learning_rate": rate})
        feed.load(space.inputs(graph, compute))
        model = NodeModel(network, feed.inputs, config.node_dropout)
        learner = method.learner(model, feed)
        if start is not None:
            learner.load_named_weights(start.weights)
        report = train(learner, config, compute, f"Pre-training {method.name}")
        feed.with_structure = True
        report |= encoder.describe(model, feed)
    settings = method.config.model_dump(mode="json")
    stored = StoredEncoder(method.name, settings, compute.seed, space, learner.named_weights())
    report |= {"features": space.report(graph), "warm_start": start is not None}
    return Trained(stored, model, feed, report)


def pretrain_afresh(
    objective: str, settings: Mapping[str, Any], graph: Graph, compute: Compute
) -> Stage:
    trained = fit_objective(registry.create(objective, NeuralObjective, settings, compute), graph)
    return trained.stored, {"objective": objective, **trained.report}


def pretrain(method: NeuralObjective, graph: Graph, folder: Path) -> dict[str, Any]:
    method.config.check(graph)
    trained = fit_objective(method, graph)
    trained.stored.save(folder, graph)
    return trained.report


def embed(method: NeuralObjective, graph: Graph, start: Embedding | None) -> Embedding:
    method.config.check(graph)
    earlier = StoredEncoder.from_state(start.state) if start else None
    usable = earlier and _can_continue(method, graph, earlier)
    trained = fit_objective(method, graph, earlier if usable else None)
    with seeded(method.compute):
        vectors = trained.feed.infer(trained.model)
    embedding = Embedding.of(graph, vectors, trained.feed.placed, report=trained.report)
    return replace(embedding, state=trained.stored.to_state())


def extend(
    method: NeuralObjective, graph: Graph, live: Embedding, changed: np.ndarray
) -> Embedding:
    """Infer the `changed` nodes' vectors with the encoder that made `live`."""
    stored, compute = StoredEncoder.from_state(live.state), method.compute
    if stored is None:
        raise RunError(f"These vectors were not made by {method.name}. Embed the graph again.")
    encoder = registry.create(stored.objective, NeuralObjective, stored.settings, compute).encoder()
    with seeded(compute):
        feed = encoder.feed(graph)
        feed.load(stored.space.inputs(graph, compute, changed))
        model = encoder.model(feed)
        model.load_named_weights(stored.weights)
        placed = changed & feed.placed
        vectors = np.zeros((graph.num_nodes, encoder.config.dim), np.float32)
        vectors[placed] = feed.infer(model.to(feed.device.name).eval(), np.flatnonzero(placed))
    embedding = Embedding.of(graph, vectors, placed, report={"device": feed.device.description})
    return replace(embedding, state=live.state)


def _can_continue(method: NeuralObjective, graph: Graph, earlier: StoredEncoder) -> bool:
    """A new setting or input would be ignored by the old weights, so it calls for a fresh fit."""
    return (
        earlier.objective == method.name
        and method.Config.model_validate(earlier.settings) == method.config
        and earlier.space.features.suits(graph)
    )
