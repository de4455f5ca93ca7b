"""Grale as a method."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat, PositiveInt

from hetvec.models.base import Builder, ClassProblem, Fit
from hetvec.models.training.settings import FeatureSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph


class GraleConfig(FeatureSettings, frozen=True):
    neighbours: PositiveInt = Field(default=30, description="The most edges that a node starts.")
    threshold: float = Field(
        default=0, ge=0, lt=1, description="Keep only edges whose score is above this."
    )
    hashes: PositiveInt = Field(default=96, description="How many times the nodes are bucketed.")
    bucket_size: int = Field(default=16, ge=2, le=4096, description="Larger buckets are split.")
    dim: PositiveInt = Field(default=32, description="The width of a tower.")
    tower_share: float = Field(
        default=0.15, ge=0, le=1, description="How much of what the towers add to a score is used."
    )
    dropout: float = Field(default=0.8, ge=0, lt=1, description="On a tower's sparse inputs.")
    learning_rate: PositiveFloat = Field(default=0.003, description="Adam's step size.")
    steps: PositiveInt = Field(default=400, description="The most training steps.")


class Grale(Builder[GraleConfig]):
    """Join the nodes of a label that a learned similarity expects to share a class.

    Halcrow et al., KDD 2020, arXiv:2007.12002. Locality-sensitive hashes propose pairs, and a
    network scores each from its cosine in every kind of feature and from the product of two
    towers with shared weights. A node's kinds of feature are its properties and, for each
    relation, its set of neighbours. Unlike the paper, a bucket that is too large is split by a
    second hash before chance decides, and the towers learn a correction to a model of the cosines
    alone, of which only a share is used: in full it joins every node to the few whose class the
    towers are surest of. As a classifier it propagates labels over its edges.
    Time is O(nodes * hashes * bucket_size). It runs on the CPU.
    """

    name = "grale"
    Config = GraleConfig

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.grale.fitting import fit_grale

        return fit_grale(graph, problem, self.config, self.compute.seed)

    def memory_needed(self, graph: Graph) -> int:
        each = 4 * self.config.hashes + 8 * self.config.dim + 80 * self.config.neighbours
        return 64 * graph.num_edges + each * graph.num_nodes
