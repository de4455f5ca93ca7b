"""What every graph network shares: layers over a plan, and weights that are stored by name."""

import json
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from hetvec.errors import InputError
from hetvec.models.gnn.messages import Schema
from hetvec.models.gnn.plan import Plan


class Network(nn.Module):
    """A stack of layers, each called as `layer(x, block)`, all of width `dim`.

    A layer keeps its typed weights stacked, in parameter dicts named `per_label` and
    `per_channel`, so that a step costs no Python per relation. `entry` and `exit` map single
    rows, before and after the layers. If it `restarts`, a layer is called as
    `layer(x, block, start)`, with the targets' rows as they left `entry`.
    """

    restarts = False
    # Whether the projection of the inputs is the first layer's own weight, with no tanh after it.
    linear_inputs = False
    # Of the entries of sparse inputs, such as words, which can stand in for one another.
    input_dropout = 0.0

    def __init__(self, schema: Schema, dim: int, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        self.schema = schema
        self.dim = dim
        self.layers = nn.ModuleList(layers)
        self.entry: nn.Module = nn.Identity()
        self.exit: nn.Module = nn.Identity()

    @property
    def bytes_per_message(self) -> int:
        """About what a layer holds for each message in inference, beside the rows of nodes."""
        return 8 * self.dim

    def forward(self, x: Tensor, plan: Plan) -> Tensor:
        """Map one row for each of `plan.inputs` to one row for each node that the plan wants."""
        if plan.schema != self.schema or (len(x), x.shape[-1]) != (len(plan.inputs), self.dim):
            raise ValueError(
                f"Expected the network's own schema and inputs of {(len(plan.inputs), self.dim)}; "
                f"got inputs of {tuple(x.shape)}."
            )
        x = start = self.entry(x)
        for layer, block in zip(self.layers, plan.blocks, strict=True):
            if self.restarts:
                start = block.own_rows(start)
            x = layer(x, block, start) if self.restarts else layer(x, block)
        return self.exit(plan.wanted_rows(x))

    def leave_last_map_to_head(self) -> None:
        """Stop training a last linear map that a linear head would only repeat."""

    def named_weights(self) -> dict[str, Tensor]:
        """A copy of the weights for safetensors, keyed by label and relation name."""
        return {name: weight.to("cpu", copy=True) for name, weight in self._views().items()}

    def load_named_weights(self, stored: Mapping[str, Tensor]) -> None:
        """Take the stored weights that this schema has a place for. The others stay as they are."""
        views = self._views()
        for name in views.keys() & stored.keys():
            if views[name].shape != stored[name].shape:
                raise InputError(
                    f"The stored weight {name} has shape {tuple(stored[name].shape)}, not "
                    f"{tuple(views[name].shape)}. Use the dim and heads that it was trained with."
                )
            views[name].copy_(stored[name])

    def _views(self) -> dict[str, Tensor]:
        owners = {"per_label": self.schema.labels, "per_channel": self.schema.channels}
        views = {}
        statistics = [(name, x) for name, x in self.named_buffers() if x.is_floating_point()]
        for name, parameter in [*self.named_parameters(), *statistics]:
            kind = next((part for part in name.split(".") if part in owners), None)
            if kind is None:
                views[name] = parameter.detach()
            else:
                for owner, row in zip(owners[kind], torch.unbind(parameter.detach()), strict=True):
                    views[f"{name}/{json.dumps(owner)}"] = row
        return views
