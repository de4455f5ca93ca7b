"""Skip-gram on a GPU, as small matrix products over tiles of the walks laid end to end.

A tile's middle positions are centres, and all of its positions are contexts. Each position also
draws one noise node of its kind, and a centre's noise is spread over all those of the right kind.

Hundreds of tiles read the tables before any has written, so a node that stands in many of them
would take the same step many times and overshoot. So a frequent node has a ceiling on its rate,
which costs it nothing, as it takes so many more steps.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hetvec.errors import SettingsError
from hetvec.models.device import Device
from hetvec.models.parallel import in_parallel
from hetvec.models.walks.corpus import END, Corpus
from hetvec.models.walks.skipgram import (
    WIDEST_GPU_WINDOW,
    SkipGram,
    first_pairs,
    is_watched,
    job_size,
    pieces,
)
from hetvec.models.walks.walker import Walks

TILE = 64
_MOST_TILES_AT_ONCE = 512
_BATCH_POSITIONS = 2**22
_HOST_POSITIONS = 2**16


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


class NoRoomError(SettingsError):
    """The GPU cannot hold the model beside even the smallest batch."""


def train(model: SkipGram, walks: Corpus, part: range, count: int, device: Device) -> Iterator[int]:
    """As `SkipGram.train`. The model changes only once all of `part` is done."""
    if model.window > WIDEST_GPU_WINDOW:
        raise SettingsError(f"A GPU takes a window of up to {WIDEST_GPU_WINDOW}. Use device cpu.")
    try:
        yield from _train(model, walks, part, count, device)
        return
    except torch.OutOfMemoryError:
        pass
    # Outside the handler, whose traceback would keep the tensors alive.
    torch.cuda.empty_cache()
    raise NoRoomError(
        f"The tables ({2 * model.vectors.nbytes / 1e9:.1f} GB) and edges do not fit "
        f"{device.description}. Lower dim, or use device auto or cpu."
    )


def _train(
    model: SkipGram, walks: Corpus, part: range, count: int, device: Device
) -> Iterator[int]:
    def put(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device.name)

    centres = TILE - 2 * model.window
    at_once = int(np.clip(np.count_nonzero(model.noise.visits) // centres, 1, _MOST_TILES_AT_ONCE))
    ceilings = _ceilings(model, positions=(at_once - 1) * centres)
    vectors = put(model.vectors)
    context = vectors if model.context is model.vectors else put(model.context)
    tables = Tables(vectors, context, *map(put, (model.noise.kinds, model.pace, ceilings)))
    reached = put(np.append(model.reached, False))
    sample, update = _sampler(model, walks, device, put), update_with_torch
    if device.triton:
        from hetvec.models.walks.triton_skipgram import update
    # They stay on the device until the end, since reading one would wait for all earlier work.
    scores: list[Tensor] = []

    def train_batch(batch: range) -> None:
        """Walks are made for many jobs at once, as a small launch leaves the GPU idle."""
        nodes, noise = sample(batch)
        reached.index_fill_(0, nodes.long(), True)
        # In fours, since Triton would compile anew for arrays that are not aligned to 16 bytes.
        size = -(-job_size(_BATCH_POSITIONS, walks, count) // 4) * 4
        split = (array.split(size * walks.length) for array in (nodes, noise))
        for job, own, drawn in zip(pieces(batch, size), *split, strict=True):
            if is_watched(job, count):
                firsts, seconds = first_pairs(own, own, walks.length)
                others = torch.stack([seconds, first_pairs(own, drawn, walks.length)[1]])
                scores.append((vectors[firsts] * context[others]).sum(2))
            rate = model.rate * (1 - job.start / count)
            step = Step(walks.length, model.window, model.negatives, rate, at_once)
            update(tables, own, drawn, step)

    size = max(1, _BATCH_POSITIONS // walks.length)
    while part:
        batch = part[:size]
        try:
            train_batch(batch)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            size = len(batch) // 2
            continue
        part = part[size:]
        yield len(batch)
    torch.from_numpy(model.vectors).copy_(vectors)
    torch.from_numpy(model.context).copy_(context)
    torch.from_numpy(model.reached).copy_(reached[:END])
    for pair in scores:
        model.note_loss(*pair.cpu().numpy())


def _sampler(
    model: SkipGram, walks: Corpus, device: Device, put: Callable[[np.ndarray], Tensor]
) -> Callable[[range], tuple[Tensor, ...]]:
    """What gives a batch's walks and noise: the GPU where it can, and else all of the CPU."""
    if device.triton and type(walks) is Walks:
        from hetvec.models.walks.triton_walks import Sampler

        return Sampler(walks, model.noise, put)

    def sample(batch: range) -> tuple[Tensor, ...]:
        jobs = pieces(batch, _HOST_POSITIONS // walks.length + 1)
        parts = in_parallel(lambda job: model.sample(walks, job), jobs)
        return tuple(put(np.concatenate(arrays)) for arrays in zip(*parts, strict=True))

    return sample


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
