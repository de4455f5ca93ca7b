"""The settings that encoders and pre-training objectives have in common."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveInt

from hetvec.models.base import Settings, Texts

if TYPE_CHECKING:
    from hetvec.graph.features.encoder import FeatureEncoder
    from hetvec.graph.graph import Graph

Structure = Literal["always", "auto"]
Sampler = Literal["hgsampling", "neighbours", "ladies"]


class FeatureSettings(Settings, frozen=True):
    include: Texts = Field(
        default=(),
        description="Properties to use that the conventions leave out, as Label.property.",
    )
    exclude: Texts = Field(default=(), description="Properties not to use, as Label.property.")
    text_model: str | None = Field(
        default=None,
        description="A sentence-transformers model for text. By default, hashed TF-IDF.",
    )

    def check(self, graph: "Graph", hidden: Iterable[object] = ()) -> None:
        """Refuse a name in `include` or `exclude` that no property has, there or `hidden`."""
        from hetvec.graph.features.encoder import check_properties

        known = list(map(str, hidden))
        check_properties(graph, self.include, known)
        for relation, edges in graph.edges.items():
            known += [*edges.properties, *(f"{relation}.{name}" for name in edges.properties)]
        check_properties(graph, self.exclude, known)

    def features(
        self, graph: "Graph", labels: Iterable[str], hidden: Iterable[str] = ()
    ) -> "FeatureEncoder":
        """Encoders for the properties of these labels."""
        from hetvec.graph.features.encoder import FeatureEncoder

        self.check(graph, hidden)
        wanted = replace(graph, nodes={label: graph.nodes[label] for label in labels}, edges={})
        return FeatureEncoder.fit(wanted, self.include, self.exclude, self.text_model)


class ModelSettings(FeatureSettings, frozen=True):
    """What a stored encoder fixes, so that fine-tuning cannot change it."""

    dim: int = Field(
        default=64, ge=1, le=4096, description="Width of each layer, and of the vectors."
    )
    layers: int = Field(default=2, ge=1, le=16, description="How many hops a node sees.")
    heads: PositiveInt = Field(default=4, description="Heads of hgt and gat; they must divide dim.")
    feature_dim: int = Field(
        default=64,
        ge=0,
        le=4096,
        description="A wider property is cut to this many principal axes; 0 keeps all whole.",
    )
    structure_dim: int = Field(
        default=64,
        ge=0,
        le=4096,
        description="Length of each node's metapath2vec input; 0 for none.",
    )
    structure_walks: PositiveInt | None = Field(
        default=None, description="Walks from each node for that input; by default metapath2vec's."
    )
    structure: Structure = Field(
        default="always",
        description="auto fits those inputs only if some label's properties say little.",
    )


class TrainingSettings(ModelSettings, frozen=True):
    epochs: PositiveInt = Field(
        default=100, description="Steps on the full graph, or rounds of batches."
    )
    learning_rate: float = Field(
        default=0.002, gt=0, le=1, description="The peak of a cosine schedule."
    )
    weight_decay: float = Field(default=0.01, ge=0, le=10, description="AdamW's.")
    penalty: float = Field(
        default=0, ge=0, description="L2 penalty on the summed loss, so more examples weaken it."
    )
    dropout: float = Field(default=0, ge=0, lt=1, description="Of single values, in each layer.")
    node_dropout: float = Field(default=0.5, ge=0, lt=1, description="Of a node's whole input.")
    sampling: Literal["auto", "always", "never"] = Field(
        default="auto",
        description="Train on sampled batches; auto does when the full graph is too large.",
    )
    sampler: Sampler = Field(default="hgsampling", description="What draws a batch's surroundings.")
    fanout: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = Field(
        default=(25, 10),
        description="For the sampler neighbours: how many at each hop. The last number repeats.",
    )
    batch_size: int = Field(default=512, ge=2, description="Examples in a sampled batch.")
    batches: PositiveInt = Field(default=32, description="The most sampled batches in an epoch.")

    def message_bytes(self, fused: bool) -> int:
        """What one layer holds for each message in training, with or without a fused kernel."""
        return 40 + 8 * self.heads + (0 if fused else 32 * self.dim)


def default(name: str, value: Any) -> Any:
    """One of the `TrainingSettings`, with another default."""
    field = TrainingSettings.model_fields[name]
    bounds = {kind: bound for each in field.metadata for kind, bound in asdict(each).items()}
    return Field(default=value, description=field.description, **bounds)
