"""Typed attention in plain torch: any device, any precision, and the fused kernels' oracle."""

import torch
from torch import Tensor

from hetvec.models.gnn.attention.operands import Operands
from hetvec.models.gnn.plan import Block
from hetvec.models.gnn.products import softmax_by_row


def attend(operands: Operands, block: Block) -> tuple[Tensor, Tensor]:
    query, key_value, gap_key_value, key_maps, value_maps = operands
    order = block.by_channel
    target = block.target[order].long()
    sent = key_value.index_select(0, block.source[order])
    if block.gaps is not None:
        sent = sent + gap_key_value.index_select(0, block.gaps.row[order])
    runs = sent.split(block.channel_counts)
    maps = torch.stack([key_maps, value_maps], dim=1)
    turned = [torch.einsum("mxhi,xhij->mxhj", *pair) for pair in zip(runs, maps, strict=True)]
    # Sums over a hub's messages need full precision, also under autocast.
    key, value = torch.cat(turned).to(maps.dtype).unbind(1)

    score = (key * query.index_select(0, target)).sum(-1)
    weight = softmax_by_row(score, target, len(query))
    summed = value.new_zeros(query.shape).index_add(0, target, weight[..., None] * value)
    return summed, torch.empty_like(weight).index_copy(0, order.long(), weight.detach())
