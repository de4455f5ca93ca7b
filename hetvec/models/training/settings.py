"""The settings that encoders and pre-training objectives have in common."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator

from hetvec.models.base import Settings


class FeatureSettings(Settings, frozen=True):
    include: tuple[str, ...] = Field(
        default=(),
        description="Properties to use that the conventions leave out, as Label.property.",
    )
    exclude: tuple[str, ...] = Field(
        default=(), description="Properties not to use, as Label.property."
    )
    text_model: str | None = Field(
        default=None,
        description="A sentence-transformers model for text. By default, hashed TF-IDF.",
    )

    @field_validator("include", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class ModelSettings(FeatureSettings, frozen=True):
    """What a stored encoder fixes, so that fine-tuning cannot change it."""

    dim: int = Field(
        default=64, ge=1, le=4096, description="Width of each layer, and of the vectors."
    )
    layers: int = Field(default=2, ge=1, le=16, description="How many hops a node sees.")
    heads: PositiveInt = Field(default=4, description="Attention heads; they must divide dim.")
    feature_dim: int = Field(
        default=64,
        ge=1,
        le=4096,
        description="A wider property is cut to this many principal axes.",
    )
    structure_dim: int = Field(
        default=64,
        ge=0,
        le=4096,
        description="Length of each node's metapath2vec input; 0 for none.",
    )


class TrainingSettings(ModelSettings, frozen=True):
    epochs: PositiveInt = Field(
        default=100, description="Steps on the full graph, or rounds of batches."
    )
    learning_rate: float = Field(
        default=0.002, gt=0, le=1, description="The peak of a cosine schedule."
    )
    weight_decay: float = Field(default=0.01, ge=0, le=10, description="AdamW's.")
    dropout: float = Field(default=0, ge=0, lt=1, description="Of single values, in each layer.")
    node_dropout: float = Field(default=0.5, ge=0, lt=1, description="Of a node's whole input.")
    sampling: Literal["auto", "always", "never"] = Field(
        default="auto",
        description="Train on sampled batches; auto does when the full graph is too large.",
    )
    batch_size: int = Field(default=512, ge=2, description="Examples in a sampled batch.")
    batches: PositiveInt = Field(default=32, description="The most sampled batches in an epoch.")
