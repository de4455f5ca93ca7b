"""Skip-gram for methods that adjust its tables between rounds of training."""

from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from hetvec.models.base import Compute
from hetvec.models.walks import training
from hetvec.models.walks.base import WalkConfig
from hetvec.models.walks.corpus import Corpus, GraphWalks
from hetvec.models.walks.head_start import give_head_start
from hetvec.models.walks.skipgram import Noise, SkipGram, pieces

ROUNDS = 32


def untrained(noise: Noise, config: WalkConfig, seed: int, dim: int | None = None) -> SkipGram:
    dim = dim or config.dim
    return SkipGram.untrained(
        noise, dim, config.window, config.negatives, config.learning_rate, seed
    )


def started(
    noise: Noise, config: WalkConfig, walks: GraphWalks, dim: int | None = None
) -> SkipGram:
    """An untrained model, with the head start that the config asks for."""
    model = untrained(noise, config, walks.seed, dim)
    give_head_start(model, walks, config.head_start)
    return model


def walk_count(config: WalkConfig, walks: GraphWalks) -> int:
    return config.passes(walks) * len(walks.starts)


def train_in_rounds(
    model: SkipGram, walks: Corpus, count: int, compute: Compute, after: Callable[[range], Any]
) -> dict[str, Any]:
    """Train on `count` walks, and call `after` with the numbers of each round's."""
    # After `after` had used them, BLAS's idle threads would spin on the cores of the next round.
    with threadpool_limits(1, "blas"):
        for part in pieces(range(count), -(-count // ROUNDS)):
            report = training.train(model, walks, count, compute, part)
            after(part)
    return {"walks": count, "device": report["device"], "losses": report["losses"]}
