"""A graph folder's manifest: true names, keys and counts, which file names cannot hold."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from hetvec.errors import InputError
from hetvec.graph.graph import Key, Relation

FILE_NAME = "manifest.json"
VERSION = 1

# No separators, so that a manifest cannot point outside its folder.
Stem = Annotated[str, Field(pattern=r"^[^/\\:]+$")]


class Entry(BaseModel):
    """One Parquet file. `renamed` maps a column to the property that it holds."""

    stem: Stem
    count: int
    renamed: dict[str, str] = {}


class NodeEntry(Entry):
    label: str
    key: Key = Key()


class EdgeEntry(Entry):
    source: str
    type: str
    target: str

    @property
    def relation(self) -> Relation:
        return Relation(self.source, self.type, self.target)


class Header(BaseModel):
    format: Literal["hetvec-graph"]
    version: int


class Manifest(BaseModel):
    format: str = "hetvec-graph"
    version: int = VERSION
    nodes: list[NodeEntry] = []
    edges: list[EdgeEntry] = []
    graphs: int | None = None
    dropped: dict[str, int] = {}

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        """A folder's manifest, which is empty if the folder was written by hand."""
        path = folder / FILE_NAME
        if not path.exists():
            return cls()
        try:
            text = path.read_bytes()
            if (version := Header.model_validate_json(text).version) > VERSION:
                raise InputError(
                    f"{folder} has graph format {version}, and this hetvec reads up to {VERSION}. "
                    "Upgrade hetvec."
                )
            return cls.model_validate_json(text)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join([*map(str, first["loc"]), first["msg"]])
            raise InputError(
                f"{path} is damaged or is not hetvec's ({cause}). Write the graph again, "
                "or move this file away to read the folder by its file names."
            ) from None

    def files(self) -> list[str]:
        """The tables that belong to the folder, as relative paths."""
        return [
            *(f"nodes/{entry.stem}.parquet" for entry in self.nodes),
            *(f"edges/{entry.stem}.parquet" for entry in self.edges),
            *([] if self.graphs is None else ["graphs.parquet"]),
        ]


def folded(name: str) -> str:
    """What a file system that ignores case and Unicode form makes of a name."""
    return unicodedata.normalize("NFKD", name.upper()).casefold()


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """A stem for each name, valid and distinct on every file system. Plain names stay."""
    stems = {name: _safe(name) for name in names}
    taken = {"con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))}
    for name in sorted(stems, key=lambda name: stems[name] != name):
        base, numbers = stems[name], count(2)
        while folded(stems[name]) in taken:
            stems[name] = f"{base}-{next(numbers)}"
        taken.add(folded(stems[name]))
    return stems


def _safe(name: str) -> str:
    # Three stems share one file name of at most 255 bytes.
    short = re.sub(r"[^\w -]", "-", name).encode()[:72].decode(errors="ignore")
    return re.sub(r"_+", "_", short).strip("_ ") or "unnamed"
