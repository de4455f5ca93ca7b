"""One consistent view of a graph and its models, and the choice of the runs that go into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from hetvec.connectors.publishing.record import Publication
from hetvec.flows.schema.roles import Role
from hetvec.flows.store.record import RunRecord
from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.inferred import (
    Classes,
    Inferred,
    Predictions,
    Vectors,
    predicted_step,
    predicted_target,
)
from hetvec.ui.data.occurring import Occurring, occurring_panels
from hetvec.ui.data.panels import Panel, nearest, node_panels, role_routes
from hetvec.ui.data.records import MIN_SUPPORT

_NEAR_LABELS, _NEAR_EACH = 8, 5
_NEAR_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Scene:
    """`warnings` say what should be here and is not."""

    atlas: Atlas
    read_at: datetime
    roles: Sequence[Role] = ()
    vectors: Vectors | None = None
    predictions: Sequence[Predictions] = ()
    warnings: list[str] = field(default_factory=list)
    classes: Sequence[Classes] = ()

    @property
    def run(self) -> str | None:
        return self.vectors.run if self.vectors else None

    @property
    def is_medical(self) -> bool:
        return any(role.kind for role in self.roles)

    @property
    def symptom_labels(self) -> set[tuple[str, str]]:
        """Each label that has symptoms, with the label of those."""
        roles = [role for role in self.roles if role.kind == "symptom"]
        return {(x[0].start, x[-1].end) for role in roles for x in role_routes(self.atlas, role)}

    def nearness(self, node: Node) -> np.ndarray:
        if self.vectors is None:
            return np.full(self.atlas.graph.num_nodes, np.nan, np.float32)
        return self.vectors.nearness(node)

    def support(self, node: Node) -> np.ndarray:
        """How many records name each other node with this one, or NaN where none could."""
        counts = np.full(self.atlas.graph.num_nodes, np.nan)
        for label, join in self.atlas.records.joins_from(node.label).items():
            counts[self.atlas.graph.span(label)] = self.atlas.records.support(join, node.row)
        return counts

    def panels(
        self, node: Node, nearness: np.ndarray, least: int = MIN_SUPPORT
    ) -> list[Panel | Occurring]:
        """Roles in their order, then what records join, then the other relations."""
        places = {role.name: at for at, role in enumerate(self.roles)}
        panels: list[Panel | Occurring] = [
            *occurring_panels(self.atlas, node, self.roles, least),
            *node_panels(self.atlas, node, self.roles, nearness, self.predictions),
        ]
        return sorted(panels, key=lambda panel: places.get(panel.title, len(places)))

    def unlinked_near(
        self, node: Node, nearness: np.ndarray, unsupported: np.ndarray
    ) -> tuple[dict[str, list[Inferred]], int]:
        """By label, its own first, the near nodes, and how many were left out as `unsupported`."""
        graph, own = self.atlas.graph, self.atlas.graph.span(node.label)
        # Every label has a nearest node, even one that has nothing to do with this node.
        floor = np.full_like(nearness, _NEAR_SHARE * np.nanmax(np.delete(nearness, own), initial=0))
        if self.vectors and self.vectors.by_role:
            floor[:] = np.inf
        for model in self.predictions:
            # A tested prediction says which drug may treat, and mere nearness must not vie with it.
            if model.step.start == node.label:
                floor[graph.span(model.step.end)] = np.inf
        nearness = nearness.copy()
        nearness[self.atlas.neighbours(node)] = np.nan
        floor[own] = _NEAR_SHARE * np.nanmax(nearness[own], initial=0)
        is_near = nearness > floor
        shown = np.where(is_near & ~unsupported, nearness, np.nan)
        found = {
            x: near for x in graph.nodes if (near := nearest(self.atlas, shown, x, _NEAR_EACH))
        }
        labels = sorted(found, key=lambda label: (label != node.label, -found[label][0].score))
        return {x: found[x] for x in labels[:_NEAR_LABELS]}, int((is_near & unsupported).sum())


def live_vectors(published: Sequence[Publication], preferred: str | None) -> Publication | None:
    """The vectors that the config names, or else those published last."""
    whole = [each for each in published if each.kind == "vectors" and each.run]
    return max(whole, key=lambda each: (each.name == preferred, each.published_at), default=None)


def task_runs(records: Sequence[RunRecord], published: Sequence[Publication]) -> list[RunRecord]:
    """For each thing that is predicted, the published run, or else the first of `records`."""
    live = {each.run for each in published}
    chosen: dict[object, RunRecord] = {}
    for record in sorted(records, key=lambda record: record.id not in live):
        if record.command == "train" and (task := record.reports.get("task")):
            what = predicted_step(record) if "relation" in task else predicted_target(record)
            chosen.setdefault(what, record)
    return list(chosen.values())
