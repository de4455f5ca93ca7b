"""Skip-gram on a GPU, as small matrix products over tiles of the walks laid end to end.

A tile's middle positions are centres, and all of its positions are contexts. Each position also
draws one noise node of its kind, and a centre's noise is spread over all those of the right kind.

Hundreds of tiles read the tables before any has written, so a node that stands in many of them
would take the same step many times and overshoot. So a frequent node has a ceiling on its rate,
which costs it nothing, as it takes so many more steps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hetvec.errors import SettingsError
from hetvec.models.device import Device
from hetvec.models.walks.corpus import END, Corpus
from hetvec.models.walks.skipgram import WIDEST_GPU_WINDOW, SkipGram, pieces
from hetvec.models.walks.walker import Walks

TILE = 64
_MOST_TILES_AT_ONCE = 512
_BATCH_POSITIONS = 2**22


class Tables(NamedTuple):
    """The model on the device. `ceilings` limit each node's rate."""

    vectors: Tensor
    context: Tensor
    kinds: Tensor
    pace: Tensor
    ceilings: Tensor


class Step(NamedTuple):
    length: int
    window: int
    negatives: float
    rate: float
    tiles_at_once: int


def train(model: SkipGram, walks: Corpus, part: range, count: int, device: Device) -> Iterator[int]:
    """As `SkipGram.train`. Without Triton, the walks are made on the CPU."""
    if model.window > WIDEST_GPU_WINDOW:
        raise SettingsError(f"A GPU takes a window of up to {WIDEST_GPU_WINDOW}. Use device cpu.")
    try:
        yield from _train(model, walks, part, count, device)
    except torch.OutOfMemoryError:
        gigabytes = (2 * model.vectors.nbytes + walks.neighbours.items.nbytes) / 1e9
        raise SettingsError(
            f"The tables and edges ({gigabytes:.1f} GB) do not fit {device.description}. "
            "Lower dim, or use device cpu."
        ) from None


def _train(
    model: SkipGram, walks: Corpus, part: range, count: int, device: Device
) -> Iterator[int]:
    def put(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device.name)

    centres = TILE - 2 * model.window
    at_once = int(np.clip(np.count_nonzero(model.noise.visits) // centres, 1, _MOST_TILES_AT_ONCE))
    ceilings = _ceilings(model, positions=(at_once - 1) * centres)
    tables = Tables(
        *map(put, (model.vectors, model.context, model.noise.kinds, model.pace, ceilings))
    )
    reached = put(np.append(model.reached, False))

    if device.triton:
        from hetvec.models.walks.triton_skipgram import update
        from hetvec.models.walks.triton_walks import Sampler

        sample = Sampler(walks, model.noise, put)
    else:
        update = update_with_torch

        def sample(job: range) -> tuple[Tensor, Tensor]:  # type: ignore[misc]
            nodes, noise = model.sample(walks, job)
            return put(nodes), put(noise)

    for job in pieces(part, max(1, min(_BATCH_POSITIONS // walks.length, count // 64))):
        nodes, noise = sample(job)
        reached.index_fill_(0, nodes.long(), True)
        rate = model.rate * (1 - job.start / count)
        model.note_loss(job, count, tables.vectors, tables.context, nodes, noise)
        update(
            tables, nodes, noise, Step(walks.length, model.window, model.negatives, rate, at_once)
        )
        yield len(job)
    torch.from_numpy(model.vectors).copy_(tables.vectors)
    torch.from_numpy(model.context).copy_(tables.context)
    torch.from_numpy(model.reached).copy_(reached[:END])


def _ceilings(model: SkipGram, positions: int) -> np.ndarray:
    """The highest rate at which each node can stand its share of so many positions at once."""
    kinds, visits = model.noise.kinds, model.noise.visits
    power = visits**0.75
    draws = power * (np.bincount(kinds, visits) / np.bincount(kinds, power).clip(min=1))[kinds]
    crowd = (visits + draws) * (positions / visits.sum())
    return (1 / (crowd * (model.window + 1) + 1e-9)).astype(np.float32)


def update_with_torch(tables: Tables, nodes: Tensor, noise: Tensor, step: Step) -> None:
    """Train on int32 walks laid end to end. This is also the Triton kernel's oracle."""
    centres = TILE - 2 * step.window
    place = torch.arange(TILE, device=nodes.device)
    distance = (place[:, None] - place).abs()
    middle = (place >= step.window) & (place < TILE - step.window)
    nearness = ((step.window + 1 - distance) / step.window).clamp(min=0)
    nearness *= (distance > 0) & middle[:, None]
    firsts = torch.arange(0, len(nodes), centres, device=nodes.device)
    for some in firsts.split(step.tiles_at_once):
        positions = some[:, None] + place - step.window
        inside = positions.clamp(0, len(nodes) - 1)
        real = (inside == positions) & (nodes[inside] != END)
        own, drawn = (nodes[inside] * real).long(), (noise[inside] * real).long()
        both = real[:, :, None] & real[:, None, :]
        pairs = nearness * (both & _equal(positions // step.length))
        same_kind = (both & _equal(tables.kinds[own])).float()
        against = step.negatives * pairs @ same_kind / same_kind.sum(1, True).clamp(min=1)

        z, y, n = tables.vectors[own], tables.context[own], tables.context[drawn]
        pull, push = pairs * torch.sigmoid(-z @ y.mT), -against * torch.sigmoid(z @ n.mT)
        for table, rows, errors, change in [
            (tables.vectors, own, (pull - push).sum(2), pull @ y + push @ n),
            (tables.context, own, pull.sum(1), pull.mT @ z),
            (tables.context, drawn, -push.sum(1), push.mT @ z),
        ]:
            mass = (_equal(rows) * errors[:, None, :]).sum(2)
            limit = torch.minimum(tables.ceilings[rows], 1 / (mass + 1e-9))
            rates = torch.minimum(step.rate * tables.pace[rows], limit)
            table.index_add_(0, rows.ravel(), (rates[..., None] * change).flatten(0, 1))


def _equal(values: Tensor) -> Tensor:
    return values[:, :, None] == values[:, None, :]
