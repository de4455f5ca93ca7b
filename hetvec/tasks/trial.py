"""A task made ready on one graph: data held out, restatements removed, any method scorable."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from hetvec.graph.embedding import Embedding
from hetvec.graph.graph import Graph
from hetvec.models.base import Embedder, Fit, Method
from hetvec.tasks.metrics import Evaluation
from hetvec.tasks.splits import Split, late_nodes


class Trial(ABC):
    """`graph` and `problem` are all that an evaluation fit may see. A refit sees `whole`."""

    kind: ClassVar[type[Method]]

    graph: Graph
    whole: Graph
    problem: Any
    split: Split
    dropped: list[str]

    def fit(self, method: Method, pretrained: Path | None = None) -> Fit:
        """The evaluation fit. A plain embedder gets a small linear head."""
        return self._fit(method, self.graph, self.problem, pretrained)

    def refit(
        self, method: Method, chosen: Mapping[str, Any], pretrained: Path | None = None
    ) -> Fit:
        """Fit everything, with what validation had `chosen` for the evaluation fit."""
        problem = replace(self._whole_problem(), chosen=chosen)
        fit = self._fit(method, self.whole, problem, pretrained)
        return replace(fit, chosen={**chosen, **fit.chosen})

    def score_embedding(self, embedding: Embedding) -> Evaluation:
        """Score vectors that were fitted on `graph`."""
        return self.score(self._head(self.graph, self.problem, embedding))

    def past(self) -> Graph:
        """`graph` without the nodes of a time split's tested period, to pre-train on."""
        late = late_nodes(self.graph, self.split)
        return self.graph.subgraph({label: ~mask for label, mask in late.items()})

    def describe(self) -> dict[str, Any]:
        """The target, the split's counts and the restatements dropped, as JSON values."""
        cutoff = {} if self.split.cutoff is None else {"tested_from": self.split.cutoff}
        return {"split": self.split.name, **cutoff, **self._details(), "dropped": self.dropped}

    def _fit(self, method: Method, graph: Graph, problem: Any, pretrained: Path | None) -> Fit:
        if isinstance(method, Embedder) and not isinstance(method, self.kind):
            return self._head(graph, problem, method.embed(graph))
        return self._learn(method, graph, problem, pretrained)

    @abstractmethod
    def score(self, fit: Fit) -> Evaluation:
        """Score an evaluation fit on the test part."""

    @abstractmethod
    def predictions(self, fit: Fit, top_k: int) -> pa.Table:
        """A refit's predictions, in the columns that `--out` writes."""

    @abstractmethod
    def _learn(self, method: Any, graph: Graph, problem: Any, pretrained: Path | None) -> Fit: ...

    @abstractmethod
    def _head(self, graph: Graph, problem: Any, embedding: Embedding) -> Fit: ...

    @abstractmethod
    def _whole_problem(self) -> Any: ...

    @abstractmethod
    def _details(self) -> dict[str, Any]: ...
