"""What several pages share: the visit, moving between pages, exports and standard remarks."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from math import isnan, nan
from urllib.parse import parse_qs

import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from hetvec.connectors.files.output import csv_bytes
from hetvec.flows.store.record import Score
from hetvec.ui.data.atlas import Node
from hetvec.ui.data.inferred import Inferred, Predictions, Vectors
from hetvec.ui.data.scene import Scene
from hetvec.ui.views.html import action, address, aside, counted, link, notice, show, tag

SEARCH_KEY = "search"
WEAK = "Weak: a low score, or a popular guess that scores higher for many other nodes."


@dataclass(frozen=True)
class Visit:
    """What there is to show, and the nodes that the address names."""

    scene: Scene
    nodes: list[Node]


def go(href: str) -> None:
    """From a callback, move to an address without reloading the page."""
    st.query_params.from_dict(parse_qs(href.removeprefix("?"), keep_blank_values=True))
    st.session_state[SEARCH_KEY] = ""
    # A chart keeps its selection by key, so every visit gets fresh keys.
    st.session_state["moves"] = st.session_state.get("moves", 0) + 1


def option(name: str, choices: Collection[str]) -> str | None:
    """What the address says for `name`, if that is one of the choices."""
    value = st.query_params.get(name)
    return value if value in choices else None


def chart_key(nodes: Iterable[Node]) -> str:
    """A selection is a list of places, so it must last only while the same nodes are drawn."""
    shown = *nodes, str(st.query_params), st.session_state.get("moves")
    return f"chart-{abs(hash(shown))}"


def export(run: str | None, name: str, table: Callable[[], pa.Table], key: object = "") -> None:
    """A button that makes the table when it is pressed. A row that names no run gets `run`."""

    def content() -> bytes:
        rows = table()
        runs = pa.repeat(run or "", len(rows))
        if "run" in rows.column_names:
            rows, runs = rows.drop_columns("run"), rows["run"].fill_null(run or "")
        return csv_bytes(rows.append_column("run", runs))

    st.download_button(
        "CSV",
        content,
        f"hetvec-{name}.csv",
        "text/csv",
        key=f"export-{name}-{key}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def vectors_for(scene: Scene, node: Node | None = None) -> Vectors | None:
    """The vectors, or None after saying why there are none to show for this node."""
    if scene.vectors is None:
        show(
            notice(
                "There are no vectors yet, so only recorded links are shown. "
                "`hetvec embed metapath2vec --write embedding` makes some."
            )
        )
    elif node and not scene.vectors.has(node):
        show(
            notice(
                "This node has no vector: it is newer than the run, or the method could not "
                "reach it. Once it has links, `hetvec refresh` gives it one."
            )
        )
    else:
        return scene.vectors
    return None


def inferred_row(centre: Node, found: Inferred, support: float = nan) -> Markup:
    return tag(
        "li.row.inferred",
        tag("div", link(found.node)),
        tag("span.score", score_text(found.score)),
        None if isnan(support) else records_link(centre, found.node, support),
        action("Why?", address("why", centre, found.node)),
    )


def records_link(first: Node, second: Node, count: float, over: str | None = None) -> Markup:
    return action(counted(int(count), "record"), address("records", first, second, over=over))


def nearness_means(vectors: Vectors) -> str:
    if vectors.by_role:
        return "Nodes are near when they play a like role in the graph, however far apart they lie."
    return "Nodes are near when they stand in like company."


def score_text(score: float) -> str:
    return f"{score:.2f}" if abs(score) >= 0.1 else f"{score:.3f}"


def metric_name(score: Score) -> str:
    return (
        score.metric.upper()
        if score.metric.startswith(("mrr", "ndcg", "auroc", "nmi"))
        else score.metric
    )


def against_baseline(score: Score) -> str:
    baseline = f"{score.baseline:.2f} by {score.baseline_name} alone"
    return f"{metric_name(score)} {score.value:.2f}, against {baseline}"


def caution(model: Predictions, node: Node) -> Markup:
    """What must stand beside predictions."""
    score = model.score_for(node)
    if score is None:
        quality = "Too few edges were held out to score this model."
    else:
        like = " with none recorded, like this one" if score.subset == "cold" else ""
        quality = f"Held-out {against_baseline(score)}, on {score.count:,} cases{like}."
        if score.value <= score.baseline:
            quality += " It does no better than that baseline."
    origins = f" Learned and scored on: {'; '.join(model.origins)}." if model.origins else ""
    return aside(f"Hypotheses, not facts or medical advice. {quality}{origins}")
