"""What the pre-training losses share."""

import numpy as np
from torch import Tensor

from hetvec.models.training.loop import Learner

_STRUCTURED_SHARE = 0.5
_LARGEST_MEAN_SQUARE = 8.0


class Pretrainer(Learner):
    def vary_structure(self, rng: np.random.Generator) -> None:
        """Tasks choose whether to use structural vectors, so the encoder learns to do without."""
        self.feed.with_structure = not self.feed.has_both or rng.random() < _STRUCTURED_SHARE

    def no_loss(self, done: float) -> Tensor:
        """The loss of a step that has nothing to ask."""
        return self.model.biases.new_zeros(())


def tempered(vectors: Tensor) -> Tensor:
    """The vectors, all shortened alike if their dot products would be too large for logits.

    A network that ends in a normalisation would start with logits as large as its `dim`.
    """
    square = vectors.square().sum(dim=1).mean()
    return vectors * (square / _LARGEST_MEAN_SQUARE).clamp(min=1).rsqrt()
