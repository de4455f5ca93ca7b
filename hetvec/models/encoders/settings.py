"""The settings of the classic encoders, whose defaults differ from HGT's."""

from typing import ClassVar, Literal

from pydantic import Field

from hetvec.models.training.encoder import EncoderSettings
from hetvec.models.training.settings import Sampler, Structure, default

Output = Literal["linear", "relu", "prelu"]


class ClassicSettings(EncoderSettings, frozen=True):
    architecture: ClassVar[tuple[str, ...]] = (*EncoderSettings.architecture, "weight", "output")

    weight: str = Field(default="weight", description="The edge property that weighs edges.")
    output: Output = Field(default="linear", description="The activation of the last layer.")
    feature_dim: int = default("feature_dim", 0)
    structure: Structure = default("structure", "auto")
    epochs: int = default("epochs", 100)
    learning_rate: float = default("learning_rate", 0.02)
    weight_decay: float = default("weight_decay", 0)
    penalty: float = default("penalty", 0.2)
    dropout: float = default("dropout", 0.5)
    node_dropout: float = default("node_dropout", 0.3)
    sampler: Sampler = default("sampler", "neighbours")
    batches: int = default("batches", 16)

    def message_bytes(self, fused: bool) -> int:
        return 80


class EdgeSettings(ClassicSettings, frozen=True):
    architecture = (*ClassicSettings.architecture, "edge_dim")

    weight: str = Field(
        default="", description="An edge property that scales messages, besides being an input."
    )
    edge_dim: int = Field(
        default=16,
        ge=0,
        le=256,
        description="A relation's properties are cut to this many principal axes; 0 ignores them.",
    )
