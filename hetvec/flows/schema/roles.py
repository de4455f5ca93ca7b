"""Roles: which relations the dashboard presents as a node's causes, symptoms and so on."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from hetvec.graph.words import words
from hetvec.models.base import Texts

Kind = Literal["cause", "symptom", "treatment"]

_NAME = r"\w+|`(?:[^`]|``)+`"
_NODE = rf"\s*\(\s*:?\s*({_NAME})\s*\)\s*"
_STEP = re.compile(rf"(<?)-\[\s*:?\s*({_NAME})\s*\]-(>?){_NODE}")
_MAX_STEPS = 3

# Whole names only: DOES_NOT_TREAT, MAY_CAUSE and ASSOCIATED_WITH claim something else.
# True means that the relationship points at the cause, symptom or treatment.
_CLEAR_NAMES: dict[Kind, dict[str, bool]] = {
    "cause": {"causes": False, "cause of": False, "caused by": True},
    "symptom": {"symptom of": False, "presents symptom": True},
    "treatment": {
        **dict.fromkeys(["treats", "treatment for", "treatment of", "used to treat"], False),
        **dict.fromkeys(["treated by", "treated with"], True),
    },
}


class Hop(NamedTuple):
    """One step from a node of label `start` to one of `end`, along or against the arrow."""

    start: str
    type: str
    end: str
    forward: bool

    def reversed(self) -> "Hop":
        return Hop(self.end, self.type, self.start, not self.forward)


Route = tuple[Hop, ...]


def parse_route(pattern: str) -> Route:
    """Read a pattern such as `(:Disease)<-[:TREATS]-(:Drug)`."""
    hops = []
    first = re.match(_NODE, pattern)
    label, at = (_unquoted(first[1]), first.end()) if first else ("", 0)
    while first and (step := _STEP.match(pattern, at)) and bool(step[1]) != bool(step[3]):
        hops.append(Hop(label, _unquoted(step[2]), _unquoted(step[4]), bool(step[3])))
        label, at = hops[-1].end, step.end()
    if at < len(pattern) or not 1 <= len(hops) <= _MAX_STEPS:
        raise ValueError(
            f"{pattern!r} is not a path of 1 to {_MAX_STEPS} steps, each with one arrow, "
            "such as (:Disease)<-[:TREATS]-(:Drug)"
        )
    return tuple(hops)


def spell_route(route: Route) -> str:
    """The pattern that `parse_route` reads back."""
    return f"(:{_quoted(route[0].start)})" + "".join(
        ("-[:{}]->(:{})" if hop.forward else "<-[:{}]-(:{})").format(
            _quoted(hop.type), _quoted(hop.end)
        )
        for hop in route
    )


class Role(BaseModel, frozen=True, extra="forbid"):
    """One `[[roles]]` table of hetvec.toml: a panel on the page of each node that it applies to."""

    name: str = Field(min_length=1, description="The panel's heading.")
    kind: Kind | None = Field(default=None, description="cause, symptom or treatment.")
    paths: Texts = Field(default=(), description="Patterns from the open node.")
    label: str | None = Field(default=None, description="Or a label, ranked by nearness.")

    @field_validator("paths")
    @classmethod
    def _parseable(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(spell_route(parse_route(path)) for path in paths)

    @model_validator(mode="after")
    def _paths_or_label(self) -> Self:
        if bool(self.paths) == bool(self.label):
            raise ValueError(f"the role {self.name!r} needs either paths or a label")
        return self

    @property
    def routes(self) -> list[Route]:
        return [parse_route(path) for path in self.paths]


def propose_roles(relations: Mapping[tuple[str, str, str], int]) -> list[Role]:
    """Roles for a schema given as {(source, type, target): number of edges}.

    Where no relation's name clearly says cause, symptom or treatment, the three largest
    relations are proposed under their own names.
    """
    largest = sorted(relations, key=lambda relation: (-relations[relation], relation))
    hops = [Hop(*relation, True) for relation in largest]
    roles = []
    for kind, names in _CLEAR_NAMES.items():
        paths = tuple(
            spell_route((hop if forward else hop.reversed(),))
            for hop in hops
            if (forward := _direction(hop, kind, names)) is not None
        )
        if paths:
            roles.append(Role(name=f"{kind.title()}s", kind=kind, paths=paths))
    return roles or [Role(name=hop.type, paths=(spell_route((hop,)),)) for hop in hops[:3]]


def _direction(hop: Hop, kind: Kind, names: Mapping[str, bool]) -> bool | None:
    """Whether the relation points at its `kind` or away from it; None if it names no such thing."""
    name = " ".join(words(hop.type))
    if name in (f"has {kind}", f"has {kind}s"):
        return True
    if name in ("presents", "presents with") and kind in words(hop.end):
        return True
    return names.get(name.removeprefix("is "))


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else "`" + name.replace("`", "``") + "`"


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name
