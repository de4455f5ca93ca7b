"""Attribute generation for text: an LSTM writes a node's first words from the node's vector."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetvec.graph.features.text import HashedText

_VOCABULARY = 2048
_WORDS = 16


class WordGenerator(nn.Module):
    """Predicts each of a text's common words from the vector and the words before it."""

    def __init__(self, texts: pa.Array, words: HashedText, dim: int) -> None:
        super().__init__()
        self.texts, self.words = texts, words.commonest(_VOCABULARY)
        self.embedding = nn.Embedding(self.words.width + 1, dim)
        self.lstm = nn.LSTM(2 * dim, dim, batch_first=True)
        self.out = nn.Linear(dim, self.words.width)

    def forward(self, vectors: Tensor, rows: np.ndarray) -> Tensor:
        """The mean cross-entropy per word of the texts in `rows`."""
        sequences = self.words.sequences(self.texts.take(rows), _WORDS)
        words = torch.from_numpy(sequences).to(vectors.device)
        before = self.embedding(functional.pad(words[:, :-1] + 1, (1, 0)))
        states = self.lstm(torch.cat([before, vectors[:, None].expand_as(before)], dim=2))[0]
        written = words >= 0
        total = functional.cross_entropy(self.out(states[written]), words[written], reduction="sum")
        return total / written.sum().clamp(min=1)
