"""One consistent view of a graph and its models, and the choice of the runs that go into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from hetvec.connectors.publishing.record import Publication
from hetvec.flows.schema.roles import Role
from hetvec.flows.store.record import RunRecord
from hetvec.ui.data.atlas import Atlas, Node
from hetvec.ui.data.inferred import Classes, Predictions, Vectors, predicted_step, predicted_target
from hetvec.ui.data.panels import Panel, node_panels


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

    def panels(self, node: Node, nearness: np.ndarray) -> list[Panel]:
        return node_panels(self.atlas, node, self.roles, nearness, self.predictions)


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
