"""LINE."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field, PositiveInt

from hetvec.models.base import Embedder, Settings

if TYPE_CHECKING:
    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph


class EdgeConfig(Settings, frozen=True):
    dim: int = Field(default=128, ge=1, le=4096, description="Length of each vector.")
    samples_per_node: PositiveInt | None = Field(
        default=None,
        description="Edges drawn, on average. By default 50 a neighbour, from 400 to 2,000.",
    )
    negatives: int = Field(default=5, ge=1, le=100, description="Weight of noise against an edge.")
    epochs: PositiveInt = Field(default=1, description="Passes, each over fresh samples.")
    learning_rate: float = Field(
        default=0.05, gt=0, le=0.1, description="It falls linearly to zero."
    )
    weight: str = Field(default="weight", description='The edge property to draw by; "" for none.')

    def samples(self, nodes: int, entries: int) -> int:
        """Edges to draw in an epoch, from a matrix of this size."""
        return nodes * (self.samples_per_node or min(max(50 * entries // max(nodes, 1), 400), 2000))


class LineConfig(EdgeConfig, frozen=True):
    order: Literal[1, 2, "both"] = Field(
        default="both", description="1: linked nodes are near. 2: those that share neighbours are."
    )


class Line(Embedder[LineConfig]):
    """Skip-gram on single edges: half of a vector for being linked, half for shared neighbours.

    Tang et al., WWW 2015. Each order is trained apart and scaled to length 1. Unlike the paper:
    `dim` is the length of both together, edges are drawn as `edges` describes, each half is
    centred as `space` describes, and sparse neighbourhoods are not filled in from two steps away.
    Time is O(nodes * samples_per_node * dim).
    """

    name = "line"
    Config = LineConfig

    def memory_needed(self, graph: Graph) -> int:
        return 48 * graph.num_edges + (20 * self.config.dim + 500) * graph.num_nodes

    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        import numpy as np

        from hetvec.graph.embedding import Embedding, unit_rows
        from hetvec.models.adjacency import adjacency
        from hetvec.models.walks import space
        from hetvec.models.walks.edges import fit_edges

        config = self.config
        matrix = adjacency(graph, config.weight)
        first = {1: config.dim, 2: 0, "both": config.dim // 2}[config.order]
        tables = np.zeros((2, graph.num_nodes, config.dim), np.float32)
        samples = 0
        losses: list[float] = []
        for order, columns in ((1, range(first)), (2, range(first, config.dim))):
            if not columns:
                continue
            model, report = fit_edges(
                matrix, [graph.num_nodes], config, self.compute, order, len(columns)
            )
            half = space.to_embedding(graph, model, model.reached, {})
            for table, is_context in zip(tables, (False, order == 2), strict=True):
                values, placed = half.on(graph, is_context)
                table[:, columns.start : columns.stop] = unit_rows(values)
            samples, losses = samples + report["samples"], losses + report["losses"]
        report |= {"samples": samples, "losses": losses}
        return Embedding.of(graph, tables[0], placed, tables[1], report)
