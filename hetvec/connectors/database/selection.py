"""Which part of a database becomes the graph."""

from pydantic import BaseModel, Field

from hetvec.models.base import Texts


class Selection(BaseModel, frozen=True, extra="forbid"):
    """The `[select]` table of hetvec.toml. By default everything is read.

    A property is written `name`, `Label.name` or `TYPE.name`.
    """

    labels: Texts = Field(
        default=(), description="Only nodes with these labels. A node with several takes the first."
    )
    exclude_labels: Texts = Field(default=(), description="No node with any of these labels.")
    types: Texts = Field(default=(), description="Only these relationship types.")
    exclude_types: Texts = Field(default=(), description="None of these relationship types.")
    properties: Texts | None = Field(default=None, description="Only these properties.")
    exclude_properties: Texts = Field(default=(), description="None of these properties.")
    where: dict[str, str] = Field(
        default={},
        description="By label or type, a Cypher condition on the node n or relationship r.",
    )
    keys: dict[str, Texts] = Field(
        default={}, description="By label, the properties that identify a node; [] for element ids."
    )
    time: dict[str, str] = Field(
        default={}, description="By label or type, the property that becomes the column `time`."
    )
    queries: dict[str, str] = Field(
        default={},
        description="New types, each a query that returns source and target, or else node.",
    )

    def keeps_property(self, owner: str, name: str) -> bool:
        spellings = {name, f"{owner}.{name}"}
        if self.time.get(owner) == name:
            return True
        if spellings.intersection(self.exclude_properties):
            return False
        return self.properties is None or bool(spellings.intersection(self.properties))
