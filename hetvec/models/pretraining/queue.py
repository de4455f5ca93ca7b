"""GPT-GNN's adaptive queue: vectors from earlier steps, as negatives that cost no forward pass."""

import numpy as np
import torch
from torch import Tensor, nn


class AdaptiveQueue(nn.Module):
    """One first-in, first-out queue for each channel, of nodes and their detached vectors."""

    nodes: Tensor
    vectors: Tensor

    def __init__(self, channels: int, size: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("nodes", torch.full((channels, size), -1))
        self.register_buffer("vectors", torch.zeros(channels, size, dim))

    def newest(self, channel: int, done: float) -> tuple[np.ndarray, Tensor]:
        """The share `done` of the queue: early in training, old vectors go stale too fast."""
        nodes = self.nodes[channel, : int(done * self.nodes.shape[1])].cpu().numpy()
        nodes = nodes[nodes >= 0]
        return nodes, self.vectors[channel, : len(nodes)]

    def push(self, channel: int, nodes: Tensor, vectors: Tensor) -> None:
        for queue, new in ((self.nodes, nodes), (self.vectors, vectors.detach())):
            queue[channel] = torch.cat([new, queue[channel]])[: queue.shape[1]]
