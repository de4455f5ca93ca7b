"""What a method is: its settings, the kinds that it can be, and what each is given and returns.

This module and every method's own module import neither torch nor numba. A method imports its
engines when it runs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator

from hetvec.errors import SettingsError

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Edges, Graph, Relation


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The base of every method's config."""


# A setting that takes a list of texts, or one text by itself.
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]

ConfigT = TypeVar("ConfigT", bound=Settings)


@dataclass(frozen=True)
class Compute:
    """How a fit runs, whatever the method.

    `checkpoint` is a folder of this fit's own: long training saves itself there now and then,
    and resumes from what it finds. With `workers` above 1, a neural network trains on Ray.
    """

    seed: int = 0
    device: str = "auto"
    deterministic: bool = False
    checkpoint: Path | None = None
    workers: int = 1

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise SettingsError(f"The seed must be 0 or more, not {self.seed}.")


class Method(Generic[ConfigT]):
    """A configured method. The first line of a subclass's docstring is its summary."""

    name: ClassVar[str]
    Config: ClassVar[type[Settings]]

    def __init__(self, config: ConfigT, compute: Compute) -> None:
        self.config = config
        self.compute = compute

    def memory_needed(self, graph: Graph) -> int:
        """About how many bytes a fit needs beyond the graph itself."""
        return 64 * graph.num_edges + 8 * getattr(self.config, "dim", 0) * graph.num_nodes


class Embedder(Method[ConfigT], ABC):
    """Gives nodes vectors without labels.

    `near_means` says what two close vectors have in common: a neighbourhood, or a structural role.
    """

    warm_starts: ClassVar[bool] = False
    near_means: ClassVar[Literal["neighbourhood", "role"]] = "neighbourhood"
    # Beyond the edge properties that its settings `weight` and `sign` name.
    reads_properties: ClassVar[bool] = False
    # Why `spectral_propagation` must not be applied to its vectors, if so.
    refuses_propagation: ClassVar[str] = ""

    @abstractmethod
    def embed(self, graph: Graph, start: Embedding | None = None) -> Embedding:
        """Fit the graph; if `warm_starts`, from `start` and in its space."""

    def extend(self, graph: Graph, live: Embedding, changed: np.ndarray) -> Embedding:
        """Place the nodes that the boolean array `changed` marks in the space of `live`.

        The result holds those nodes alone. Unless a method knows better, they are averaged in.
        """
        from hetvec.models.folding import fold_in

        return fold_in(graph, live, changed, getattr(self.config, "weight", ""))


@dataclass(frozen=True, eq=False)
class ClassProblem:
    """Rows of one label with known classes. Targets are boolean [rows, classes].

    The graph that goes with it holds neither the target nor anything that restates it, and
    `hidden` names what was removed. A refit on everything has no validation rows; it gets the
    evaluation fit's `chosen` instead.
    """

    label: str
    classes: tuple[str, ...]
    multilabel: bool
    train: np.ndarray
    train_targets: np.ndarray
    validation: np.ndarray
    validation_targets: np.ndarray
    hidden: tuple[str | Relation, ...] = ()
    chosen: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class LinkProblem:
    """A relation to rank, for the nodes at its `query_end`. The graph holds the training edges.

    `validation` is int32 [pairs, 2], source and target rows, absent from the graph. A refit on
    everything has none; it gets the evaluation fit's `chosen` instead. `evaluating` says that
    edges were held out, so nothing that saw the whole graph may be used.

    Where the relation was derived from records, each edge's record gives it away. `rehearsal` is
    then a graph that lacks some records, and the pairs that those gave, to learn from instead.
    """

    relation: Relation
    query_end: Literal["source", "target"]
    validation: np.ndarray
    evaluating: bool
    chosen: Mapping[str, Any] = field(default_factory=dict)
    rehearsal: tuple[Graph, np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """A trained predictor.

    `predict` maps rows to float32 scores, higher being better: class probabilities
    [rows, classes], or for query rows [rows, nodes at the relation's other end].
    `chosen` is what validation decided, such as an epoch count; it and `report` are JSON values.
    `predict_on`, if the method can, gives `predict` for other edges and properties of the same
    nodes without training again. `edges` are a `Builder`'s, between rows of the classified label.
    """

    predict: Callable[[np.ndarray], np.ndarray]
    chosen: Mapping[str, Any] = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)
    embedding: Embedding | None = None
    predict_on: Callable[[Graph], Callable[[np.ndarray], np.ndarray]] | None = None
    edges: Edges | None = None


class Classifier(Method[ConfigT], ABC):
    """Learns a label's classes. `pretrained` is the folder of a stored encoder."""

    @abstractmethod
    def classify(self, graph: Graph, problem: ClassProblem, pretrained: Path | None = None) -> Fit:
        """Fit the training rows."""


class Builder(Classifier[ConfigT], ABC):
    """Learns from known classes which nodes are alike. Its fit holds the edges that join them."""


class Ranker(Method[ConfigT], ABC):
    """Learns to rank a relation's partners. `pretrained` is the folder of a stored encoder."""

    @abstractmethod
    def rank(self, graph: Graph, problem: LinkProblem, pretrained: Path | None = None) -> Fit:
        """Fit the relation's edges in `graph`."""


class Encoder(Method[ConfigT], ABC):
    """A neural architecture that objectives pre-train and tasks fine-tune."""


class Objective(Method[ConfigT], ABC):
    """Pre-trains an encoder without labels."""

    @abstractmethod
    def pretrain(self, graph: Graph, folder: Path) -> Mapping[str, Any]:
        """Store the trained encoder in `folder`, and return a report of JSON values."""
