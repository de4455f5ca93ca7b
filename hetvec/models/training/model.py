"""A graph network behind one input projection for each label."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.models.gnn.dropout import dropout
from hetvec.models.gnn.network import Network
from hetvec.models.training.inputs import Inputs
from hetvec.models.training.tables import Rows


class NodeModel(nn.Module):
    """The part that is pre-trained, stored and fine-tuned. Heads and objectives wrap it."""

    def __init__(self, network: Network, inputs: Inputs, node_dropout: float) -> None:
        super().__init__()
        self.network, self.node_dropout = network, node_dropout
        widths = [table.shape[1] for table in inputs.tables.values()]
        self.projections = nn.ParameterList(
            torch.randn(width, network.dim) / max(width, 1) ** 0.5 / 2 for width in widths
        )
        self.biases = nn.Parameter(torch.randn(len(widths), network.dim) / 10)
        if network.linear_inputs:
            nn.init.zeros_(self.biases)
            for projection in self.projections:
                nn.init.xavier_uniform_(projection)

    def project(self, rows: Sequence[Rows]) -> Tensor:
        """Map each label's input rows to the network's width, and join them."""
        parts = []
        for x, projection, bias in zip(rows, self.projections, self.biases, strict=True):
            # Without its own input now and then, a labelled node cannot simply be memorised.
            kept = functional.dropout(bias.new_ones(len(x), 1), self.node_dropout, self.training)
            if self.network.linear_inputs:
                # Rows then have a length of about 1, so a penalty means the same at any width.
                kept /= max(len(projection), 1) ** 0.5
            parts.append(torch.addcmul(bias, self._product(x, projection[: x.shape[1]]), kept))
        return torch.cat(parts) if self.network.linear_inputs else torch.cat(parts).tanh()

    def _product(self, x: Rows, projection: Tensor) -> Tensor:
        if isinstance(x, Tensor):
            return x @ projection
        return x.times(projection, dropout(x.values, self.network.input_dropout, self.training))

    def named_weights(self) -> dict[str, np.ndarray]:
        """The weights, keyed by label and relation name."""
        weights = {**self.network.named_weights(), **self._input_weights()}
        return {name: weight.cpu().numpy().copy() for name, weight in weights.items()}

    def load_named_weights(self, stored: Mapping[str, np.ndarray]) -> None:
        """Take what fits. A label or relation that is new keeps its first weights."""
        tensors = {name: torch.tensor(weight) for name, weight in stored.items()}
        self.network.load_named_weights(tensors)
        for name, weight in self._input_weights().items():
            if name in tensors:
                weight.copy_(tensors[name])

    def _input_weights(self) -> dict[str, Tensor]:
        weights = {}
        for number, label in enumerate(self.network.schema.labels):
            weights[f"input.projection/{json.dumps(label)}"] = self.projections[number].detach()
            weights[f"input.bias/{json.dumps(label)}"] = self.biases.detach()[number]
        return weights
