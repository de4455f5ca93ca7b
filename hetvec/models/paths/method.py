"""The default link ranker."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from hetvec.models.base import Fit, LinkProblem, Ranker
from hetvec.models.vectors import VectorSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class PathsConfig(VectorSettings, frozen=True):
    length: int = Field(default=3, ge=1, le=5, description="The most steps in a path.")
    metapaths: int = Field(
        default=80, ge=1, le=512, description="How many of the strongest to keep."
    )
    damping: float = Field(default=0.5, ge=0, le=1, description="How much less a hub counts.")
    epochs: int = Field(
        default=20, ge=1, le=1000, description="The most; validation may stop sooner."
    )


class Paths(Ranker[PathsConfig]):
    """Rank links by degree-weighted typed paths, and by embedding scores where they help.

    The features are the degree-weighted path counts of Himmelstein and Baranzini 2015. Unlike
    that paper: the metapaths are chosen from the data, paths may also pass through words and
    categories that two nodes share, a path may revisit any node but its query, and a small network
    with a listwise loss takes the place of logistic regression. Each training edge is hidden while
    its own features are computed, and the embedding never sees the ranked relation.
    A query costs a bounded number of edges, so time is linear in the queries.
    """

    name = "paths"
    Config = PathsConfig

    def rank(self, graph: Graph, problem: LinkProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.paths.fitting import fit_paths

        return fit_paths(graph, problem, self.config, self.compute)

    def memory_needed(self, graph: Graph) -> int:
        return 80 * graph.num_edges + 2000 * graph.num_nodes + (700 << 20)
