"""Train an encoder for a task, from scratch or from pre-trained weights."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hetvec.errors import InputError, SettingsError
from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Edges, Graph
from hetvec.graph.hashing import fingerprint
from hetvec.models.base import ClassProblem, Compute, Fit, LinkProblem
from hetvec.models.ranking import Predict
from hetvec.models.training.checkpoint import kept_space, within
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.feed import Feed
from hetvec.models.training.heads import ClassLearner, LinkLearner, can_choose
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.loop import seeded, train
from hetvec.models.training.repeat import Report, as_stored, repeated, reported
from hetvec.models.training.stored import CONFIG_FILE, StoredEncoder, seen_graph
from hetvec.models.training.unseen import permitted
from hetvec.models.training.unsupervised import pretrain_afresh

Problem = ClassProblem | LinkProblem


@dataclass(frozen=True, eq=False)
class Start:
    space: InputSpace
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: StoredEncoder, *stages: Report) -> Self:
        return cls(stored.space, stored.weights, reported(*stages))


# A classifier's refit has the graph of its evaluation fit, and need not walk or pre-train twice.
_recent_starts: dict[Hashable, Start] = {}
# A fit without what gives a class away may come between the two.
_KEPT_STARTS = 2


def fit_task(method: NeuralEncoder, graph: Graph, problem: Problem, folder: Path | None) -> Fit:
    """Fit the problem, starting from the encoder in `folder` if there is one."""
    method.config.check(graph, getattr(problem, "hidden", ()))
    stored = folder and StoredEncoder.load(folder)
    if stored:
        method = shaped_like(method, stored, graph)
    config, compute = method.config, method.compute
    with seeded(compute):
        feed = method.feed(graph)
        # Refuses a bad architecture before the inputs take their time.
        method.network(feed.schema)
        recipe: Hashable = config
        make = partial(fresh, method, graph)
        if stored and folder:
            make = partial(_from_stored, stored, folder, graph, problem, compute)
            recipe = folder, (folder / CONFIG_FILE).stat().st_mtime_ns
        if isinstance(problem, ClassProblem):
            key = recipe, compute.seed, compute.deterministic, problem.label, problem.hidden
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
        report |= {"features": start.space.report(graph), **start.report}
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


def _kept_for_refit(
    key: Hashable, graph: Graph, make: Callable[[], Start], is_refit: bool
) -> Start:
    start = _recent_starts.pop((key, fingerprint(graph)), None) if _recent_starts else None
    for old in list(_recent_starts)[: None if is_refit else 1 - _KEPT_STARTS]:
        _recent_starts.pop(old, None)
    start = start or make()
    if not is_refit and (start.weights or start.space.structure is not None):
        _recent_starts[key, fingerprint(graph)] = start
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
    return type(method)(stored.fixing(config, config.architecture), method.compute)


def fresh(method: NeuralEncoder, graph: Graph) -> Start:
    config = method.config
    if config.pretraining is None:
        return Start(kept_space(method.compute, partial(InputSpace.fit, graph, config)))
    settings = config.model_dump(include={*config.architecture, "sampling", "sampler", "fanout"})
    epochs = {"epochs": config.pretraining_epochs} if config.pretraining_epochs else {}
    settings |= {"encoder": method.name, **epochs}
    compute = within(method.compute, "pretraining")
    return Start.of(*pretrain_afresh(config.pretraining, settings, graph, compute))


def _from_stored(
    stored: StoredEncoder, folder: Path, graph: Graph, problem: Problem, compute: Compute
) -> Start:
    """The stored encoder or, if it saw the answers, one made by its recipe without them."""
    seen, removed = permitted(stored.read_of(seen_graph(folder)), graph, problem)
    start = Start.of(*as_stored(stored))
    if removed:
        fit = partial(pretrain_afresh, stored.objective, stored.settings, seen)
        start = Start.of(*repeated(stored, folder, removed, [seen], compute, fit))
    return replace(start, space=kept_space(compute, partial(start.space.reaching, graph)))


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
