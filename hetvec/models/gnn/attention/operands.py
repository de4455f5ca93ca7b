"""The tensors that attention reads, and the shape of their gradients."""

from typing import NamedTuple

from torch import Tensor


class Operands(NamedTuple):
    query: Tensor  # [targets, heads, width]
    key_value: Tensor  # [sources, 2, heads, width]
    gap_key_value: Tensor  # [distinct gaps, 2, heads, width]; no rows if the block has no gaps
    key_maps: Tensor  # [channels, heads, width, width], with the prior and the scale folded in
    value_maps: Tensor  # [channels, heads, width, width]
