"""About how much memory neural training takes, in bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hetvec.models.training.settings import TrainingSettings

if TYPE_CHECKING:
    from hetvec.graph.graph import Graph

# On a CPU, a larger step takes seconds, and sampled batches learn more in that time.
LARGEST_CPU_STEP = 2**31
_USUAL_WIDTH = 128


def full_step_memory(graph: Graph, settings: TrainingSettings, fused: bool) -> int:
    """Activations and gradients of one step on the full graph, with or without a fused kernel."""
    messages = 2 * graph.num_edges + graph.num_nodes
    per_message = settings.message_bytes(fused)
    return settings.layers * (64 * settings.dim * graph.num_nodes + per_message * messages)


def memory_needed(graph: Graph, settings: TrainingSettings) -> int:
    """A whole fit: messages, inputs, a step, and layer-wise inference."""
    step = full_step_memory(graph, settings, fused=True)
    if settings.sampling != "never":
        step = min(step, LARGEST_CPU_STEP)
    properties = sum(len(nodes) * bool(nodes.properties) for nodes in graph.nodes.values())
    per_node = 12 * settings.structure_dim + 8 * settings.dim
    tables = per_node * graph.num_nodes + 4 * (settings.feature_dim or _USUAL_WIDTH) * properties
    return 40 * graph.num_edges + tables + step
