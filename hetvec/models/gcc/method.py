"""Graph Contrastive Coding as a method."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PositiveInt

from hetvec.models.base import Classifier, ClassProblem, Embedder, Fit, Objective, Settings

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class CoderSettings(Settings, frozen=True):
    """What a stored encoder fixes."""

    dim: int = Field(default=64, ge=1, le=4096, description="Width of each layer, and the vectors.")
    layers: int = Field(default=4, ge=1, le=16, description="Of the GIN, not counting the input.")
    position_dim: int = Field(
        default=32, ge=0, le=256, description="How many eigenvectors of a subgraph are inputs."
    )
    walk_length: int = Field(
        default=256, ge=1, le=2048, description="Steps of the walk that picks a subgraph."
    )
    restart: float = Field(
        default=0.8, ge=0, le=1, description="The chance of a jump back to the centre at each step."
    )


class GccConfig(CoderSettings, frozen=True):
    encoder: Literal["gin"] = Field(default="gin", description="The network; gcc has only one.")
    pretrained: str | None = Field(
        default=None, description="A stored gcc encoder to use. By default one is trained first."
    )
    contrast: Literal["end-to-end", "moco"] = Field(
        default="end-to-end", description="Whether negatives come from the batch, or from a queue."
    )
    temperature: float = Field(default=0.07, gt=0, description="Divides the cosines in the loss.")
    momentum: float = Field(default=0.99, ge=0, le=1, description="Of MoCo's key encoder.")
    queue: int = Field(default=1024, ge=1, le=65536, description="How many keys MoCo keeps.")
    views: PositiveInt = Field(default=4, description="Subgraphs averaged for a node's vector.")
    freeze: bool = Field(
        default=False, description="Classify by a linear model on the vectors, without fine-tuning."
    )
    epochs: PositiveInt = Field(default=20, description="Rounds of batches.")
    batches: PositiveInt = Field(default=16, description="The most batches in an epoch.")
    batch_size: int = Field(default=32, ge=2, description="Centres in a batch.")
    learning_rate: float = Field(
        default=0.005, gt=0, le=1, description="The peak of a cosine schedule."
    )


class Gcc(Objective[GccConfig], Embedder[GccConfig], Classifier[GccConfig]):
    """Graph Contrastive Coding: vectors of structural roles, from an encoder that suits any graph.

    Qiu et al., KDD 2020, arXiv:2006.09963. A GIN learns to tell two subgraphs around one node from
    those around others. It reads no types, weights or properties. Unlike the paper: degrees have a
    fixed encoding; only positive eigenvalues' vectors are inputs, with signs fixed at the centre;
    hubs get no longer walks; a node is never its own negative; and training is shorter by default,
    with a queue and a momentum to suit. Time is linear in the nodes, whatever their degrees.
    """

    name = "gcc"
    Config = GccConfig
    near_means = "role"
    warm_starts = True

    def pretrain(self, graph: Graph, folder: Path) -> Mapping[str, Any]:
        from hetvec.models.gcc import fitting

        return fitting.pretrain(self, graph, folder)

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        from hetvec.models.gcc import fitting

        return fitting.embed(self, graph, start)

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        from hetvec.models.gcc import fitting

        return fitting.extend(self, graph, live, changed)

    def embed_together(self, graphs: list[Graph], wanted: list[np.ndarray]) -> list[Embedding]:
        """In one space, the nodes of several graphs that their boolean arrays `wanted` mark."""
        from hetvec.models.gcc import fitting

        return fitting.embed_together(self, graphs, wanted)

    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        from hetvec.models.gcc import fitting

        return fitting.classify(self, graph, problem, pretrained)
