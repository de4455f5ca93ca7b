"""Train an encoder for a task, from scratch or from pre-trained weights."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, SettingsError
from hetvec.graph.embedding import Embedding
from hetvec.graph.features.encoder import check_properties
from hetvec.graph.graph import Edges, Graph
from hetvec.graph.hashing import fingerprint
from hetvec.models import registry
from hetvec.models.base import ClassProblem, Compute, Fit, LinkProblem
from hetvec.models.ranking import Predict
from hetvec.models.training.checkpoint import kept_space
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.feed import Feed
from hetvec.models.training.heads import ClassLearner, LinkLearner, can_choose
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import seeded, train
from hetvec.models.training.objective import NeuralObjective
from hetvec.models.training.stored import CONFIG_FILE, StoredEncoder, seen_graph
from hetvec.models.training.unseen import permitted
from hetvec.models.training.unsupervised import fit_objective

Problem = ClassProblem | LinkProblem


@dataclass(frozen=True, eq=False)
class Start:
    space: InputSpace
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)


# A classifier's refit has the graph of its evaluation fit, and need not pre-train twice.
_last_start: dict[Hashable, Start] = {}
# Every seed and share of labels would repeat a stored encoder's pre-training in the same way.
_last_repeat: dict[Hashable, Start] = {}


def fit_task(method: NeuralEncoder, graph: Graph, problem: Problem, folder: Path | None) -> Fit:
    """Fit the problem, starting from the encoder in `folder` if there is one."""
    hidden = [str(name) for name in getattr(problem, "hidden", ())]
    of_edges = [name for edges in graph.edges.values() for name in edges.properties]
    check_properties(graph, method.config.include, hidden)
    check_properties(graph, method.config.exclude, hidden + of_edges)
    stored = folder and StoredEncoder.load(folder)
    if stored:
        method = shaped_like(method, stored, graph)
    config, compute = method.config, method.compute
    with seeded(compute):
        feed = method.feed(graph)
        # Refuses a bad architecture before the inputs take their time.
        method.network(feed.schema)
        if stored and folder:
            make = partial(_honest, stored, folder, graph, problem, compute)
            recipe = _version(folder)
        else:
            make, recipe = partial(fresh, method, graph), (config, compute.seed)
        if isinstance(problem, ClassProblem):
            key = recipe, compute.deterministic, problem.label, problem.hidden
            start = _kept_for_refit(key, graph, make, is_refit=bool(problem.chosen))
        else:
            start = make()
        feed.load(start.space.inputs(graph, compute))
        tries = [_train(method, feed, problem, start, each) for each in _options(feed, problem)]
        learner, report = max(tries, key=lambda done: _best_score(done[1]))
        feed.with_structure = report["structure"]
        if (known := _with_validation(graph, problem)) is not graph:
            feed.rewire(known)
        vectors = feed.infer(learner.model)
        report |= method.describe(learner.model, feed)
        report |= {"features": start.space.report(), **start.report}
        chosen = {"epochs": report["best_epoch"], "structure": report["structure"]}
        embedding = Embedding.of(graph, vectors, feed.placed)
        predict_on = partial(_predict_on, method, learner, start.space, problem)
        return Fit(learner.predictor(vectors, feed), chosen, report, embedding, predict_on)


def _predict_on(
    method: NeuralEncoder,
    learner: ClassLearner | LinkLearner,
    space: InputSpace,
    problem: Problem,
    graph: Graph,
) -> Predict:
    """The trained learner's predictions from other edges and properties of the same nodes."""
    with seeded(method.compute):
        feed = method.feed(_with_validation(graph, problem))
        feed.load(space.inputs(graph, method.compute))
        feed.with_structure = learner.feed.with_structure
        return learner.predictor(feed.infer(learner.model), feed)


def _options(feed: Feed, problem: Problem) -> list[bool]:
    """Whether to use structural vectors.

    With few labels they help on some graphs, and on others let the network memorise the labelled
    nodes. So validation decides.
    """
    if isinstance(problem, ClassProblem) and feed.has_both and can_choose(problem):
        return [True, False]
    return [problem.chosen.get("structure", True)]


def _train(
    method: NeuralEncoder, feed: Feed, problem: Problem, start: Start, structure: bool
) -> tuple[ClassLearner | LinkLearner, dict[str, Any]]:
    config = method.config
    compute = within(method.compute, "with structure" if structure else "without structure")
    with seeded(compute):
        feed.with_structure = structure
        model = method.model(feed)
        if isinstance(problem, ClassProblem):
            model.network.leave_last_map_to_head()
        model.load_named_weights(start.weights)
        learner: ClassLearner | LinkLearner
        if isinstance(problem, ClassProblem):
            learner = method.classifier(model, feed, problem)
        else:
            learner = LinkLearner(model, feed, problem)
        stop_at = problem.chosen.get("epochs")
        report = train(learner, config, compute, f"Training {method.name}", stop_at)
    return learner, report | {"structure": structure}


def _best_score(report: dict[str, Any]) -> float:
    return max((score for _, score in report["validation"]), default=0)


def within(compute: Compute, name: str) -> Compute:
    return replace(compute, checkpoint=compute.checkpoint and compute.checkpoint / name)


def _kept_for_refit(
    key: Hashable, graph: Graph, make: Callable[[], Start], is_refit: bool
) -> Start:
    start = _last_start.get((key, fingerprint(graph))) if _last_start else None
    _last_start.clear()
    start = start or make()
    if not is_refit and (start.weights or start.space.structure is not None):
        _last_start[key, fingerprint(graph)] = start
    return start


def shaped_like(method: NeuralEncoder, stored: StoredEncoder, graph: Graph) -> NeuralEncoder:
    """The method with the stored encoder's architecture, which the user must not contradict."""
    config = method.config
    if config.pretraining:
        raise SettingsError("Give --pretrained or the setting pretraining, not both.")
    if stored.settings["encoder"] != method.name:
        raise SettingsError(
            f"The stored encoder is {stored.settings['encoder']}, not {method.name}. Train that."
        )
    if not graph.nodes.keys() & stored.space.axes.keys():
        raise InputError(
            f"The stored encoder knows none of this graph's labels, only "
            f"{', '.join(stored.space.axes)}. Pre-train on this graph."
        )
    known = {name: stored.settings[name] for name in stored.settings.keys() & config.architecture}
    made, plain = type(config).model_validate(known), type(config)()
    fixed = {name: getattr(made, name) for name in config.architecture}
    for name, value in fixed.items():
        if getattr(config, name) not in (value, getattr(plain, name)):
            raise SettingsError(
                f"The stored encoder has {name} = {value!r}, not {getattr(config, name)!r}. "
                "Leave that setting out, or pre-train with it."
            )
    return type(method)(config.model_copy(update=fixed), method.compute)


def fresh(method: NeuralEncoder, graph: Graph) -> Start:
    config = method.config
    if config.pretraining is None:
        return Start(kept_space(method.compute, partial(InputSpace.fit, graph, config)))
    settings = config.model_dump(include={*config.architecture, "sampling", "sampler", "fanout"})
    epochs = {"epochs": config.pretraining_epochs} if config.pretraining_epochs else {}
    settings |= {"encoder": method.name, **epochs}
    return pretrain_afresh(config.pretraining, settings, method.compute, graph, {})


def _honest(
    stored: StoredEncoder, folder: Path, graph: Graph, problem: Problem, compute: Compute
) -> Start:
    """The stored encoder or, if it saw the answers, one made by its recipe without them."""
    seen, removed = permitted(seen_graph(folder), graph, problem)
    if not removed:
        report = {"objective": stored.objective, "repeated_without": []}
        return Start(stored.space, dict(stored.weights), {"pretraining": report})
    compute = replace(compute, seed=stored.seed)
    key = _version(folder), fingerprint(seen), compute.deterministic, compute.device
    if key not in _last_repeat:
        _last_repeat.clear()
        details = {"repeated_without": removed}
        start = pretrain_afresh(stored.objective, dict(stored.settings), compute, seen, details)
        note = (
            f"The stored encoder had seen {', '.join(removed)}, so its pre-training was repeated "
            "without that."
        )
        _last_repeat[key] = replace(start, report={**start.report, "note": note})
    return _last_repeat[key]


def _version(folder: Path) -> Hashable:
    return folder, (folder / CONFIG_FILE).stat().st_mtime_ns


def pretrain_afresh(
    objective: str, settings: dict[str, Any], compute: Compute, graph: Graph, note: dict[str, Any]
) -> Start:
    compute = within(compute, "pretraining")
    trained = fit_objective(registry.create(objective, NeuralObjective, settings, compute), graph)
    report = {"pretraining": {"objective": objective, **note, **trained.report}}
    return Start(trained.stored.space, dict(trained.stored.weights), report)


def _with_validation(graph: Graph, problem: Problem) -> Graph:
    """Once they have chosen an epoch, the validation edges are evidence like any other."""
    if not isinstance(problem, LinkProblem) or not len(problem.validation):
        return graph
    edges, (source, target) = graph.edges[problem.relation], problem.validation.T
    joined = Edges(np.concatenate([edges.source, source]), np.concatenate([edges.target, target]))
    columns = {
        name: pa.concat_arrays([column, pa.nulls(len(source), column.type)])
        for name, column in edges.properties.items()
    }
    return graph.with_edges(problem.relation, replace(joined, properties=columns))
