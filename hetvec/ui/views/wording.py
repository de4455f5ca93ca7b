"""How every page speaks of scores, predictions, nearness and records."""

from collections.abc import Mapping
from datetime import UTC, datetime

from markupsafe import Markup

from hetvec.flows.store.record import Score
from hetvec.ui.data.atlas import Node
from hetvec.ui.data.inferred import Predictions, Vectors
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.html import action, address, aside, counted, notice

WEAK = "Weak: a low score, or a popular guess that scores higher for many other nodes."
NO_CAUSE = "Occurring together shows no cause and no effect."
TWICE = "2\N{MULTIPLICATION SIGN} means twice as often as by chance."
FIRST_RUN = "`hetvec embed metapath2vec`"
_BASELINES = {"degree": "popularity", "majority": "the commonest class", "shuffled": "chance"}


def missing_vector(scene: Scene, node: Node | None = None) -> Markup | None:
    """Why nothing can be said to be near this node, or near any, if that is so."""
    if scene.vectors is None:
        return notice(f"No model has learned which nodes are near. Run {FIRST_RUN}.")
    if node and not scene.vectors.has(node):
        return notice(
            "The model has not placed this node: it is newer than the run, or out of the method's "
            "reach. Once it has links, `hetvec refresh` places it."
        )
    return None


def nearness_means(vectors: Vectors) -> str:
    if vectors.by_role:
        return "Near nodes play a like role in the graph, however far apart they lie."
    return "Near nodes are linked to the same things, or to similar ones."


def score_text(score: float) -> str:
    return f"{score:.3f}" if abs(score) < 0.01 else f"{score:.2f}"


def metric_name(score: Score) -> str:
    is_acronym = score.metric.startswith(("mrr", "ndcg", "auroc", "nmi"))
    return score.metric.upper() if is_acronym else score.metric


def baseline_name(score: Score) -> str:
    return _BASELINES.get(score.baseline_name, score.baseline_name)


def against_baseline(score: Score) -> str:
    baseline = f"{score.baseline:z.2f} for {baseline_name(score)}"
    return f"{metric_name(score)} {score.value:z.2f}, against {baseline}"


def tested(score: Score | None) -> str:
    if score is None:
        return "There were too few cases to test this model."
    cases = counted(score.count, "hidden case") + " with none recorded" * (score.subset == "cold")
    verdict = " It does no better than that." * (score.value <= score.baseline)
    return f"Tested on {cases}, where 1 is perfect: {against_baseline(score)}.{verdict}"


def learned_on(model: Predictions) -> str:
    return f"Source of its examples: {'; '.join(model.origins)}." if model.origins else ""


def caution(scene: Scene, model: Predictions, node: Node) -> Markup:
    """What must stand beside predictions."""
    advice = "medical advice" if scene.is_medical else "advice"
    return aside(
        f"Hypotheses, not facts or {advice}. {tested(model.score_for(node))} {learned_on(model)}"
    )


def records_link(first: Node, second: Node, count: float, over: str | None = None) -> Markup:
    return action(counted(int(count), "record"), address("records", first, second, over=over))


def hidden_remark(count: int, least: int) -> str:
    return f"{count:,} with under {counted(least, 'record')} in common hidden." if count else ""


def times(measures: Mapping[str, float]) -> str:
    return f"{measures['ratio']:.1f}\N{MULTIPLICATION SIGN}"


def times_within(measures: Mapping[str, float]) -> str:
    return f"{times(measures)} ({measures['ratio_low']:.1f} to {measures['ratio_high']:.1f})"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"
