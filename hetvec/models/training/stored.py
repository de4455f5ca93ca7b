"""A pre-trained encoder, and its folder: `encoder.json`, `encoder.safetensors` and `graph/`."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from hetvec.errors import InputError, RunError, SettingsError, unknown
from hetvec.graph.features.conventions import time_name
from hetvec.graph.folder import read_graph, write_graph
from hetvec.graph.graph import Columns, Graph
from hetvec.home import home
from hetvec.models.base import Settings
from hetvec.models.training.inputs import InputSpace

FORMAT = 1
CONFIG_FILE = "encoder.json"
_ARRAYS_FILE = "encoder.safetensors"
_WEIGHTS = "weights/"
_CONFIG = "encoder config"

SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True, eq=False)
class StoredEncoder:
    """Weights keyed by label and relation name, their input space, and the recipe behind both."""

    objective: str
    settings: Mapping[str, Any]
    seed: int
    space: InputSpace
    weights: Mapping[str, np.ndarray]

    def save(self, folder: Path, graph: Graph) -> None:
        """Store this with what it read of `graph`, to be trained again without a part of that."""
        config, arrays = self._parts()
        folder.mkdir(parents=True, exist_ok=True)
        write_graph(self.read_of(graph), folder / "graph")
        try:
            save_file(arrays, folder / _ARRAYS_FILE)
        except SafetensorError as error:
            raise RunError(f"Cannot write {folder}: {error}. Make room and run again.") from None
        (folder / CONFIG_FILE).write_text(json.dumps(config, indent=1), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> StoredEncoder:
        with _reading(folder) as config:
            return cls._of_parts(config, load_file(folder / _ARRAYS_FILE))

    def fixing(self, config: SettingsT, names: Collection[str]) -> SettingsT:
        """`config` with this encoder's values for `names`, which the user must not contradict."""
        known = {name: self.settings[name] for name in names if name in self.settings}
        made, plain = type(config).model_validate(known), type(config)()
        fixed = {name: getattr(made, name) for name in names}
        for name, value in fixed.items():
            if getattr(config, name) not in (value, getattr(plain, name)):
                raise SettingsError(
                    f"The stored encoder has {name} = {value!r}, not {getattr(config, name)!r}. "
                    "Leave that setting out, or pre-train with it."
                )
        return config.model_copy(update=fixed)

    def read_of(self, graph: Graph) -> Graph:
        """The graph with only those properties that this encoder's pre-training read."""

        def only(columns: Columns, *names: str | None) -> Columns:
            return {name: column for name, column in columns.items() if name in names}

        nodes, edges = {}, {}
        for label, own in graph.nodes.items():
            read = *self.space.features.columns[label], time_name(own.properties)
            nodes[label] = replace(own, properties=only(own.properties, *read))
        inputs = self.space.edges.features.columns if self.space.edges else {}
        for relation, joined in graph.edges.items():
            # The walks behind the structural vectors follow `weight`.
            read = *inputs.get(str(relation), ()), "weight", self.settings.get("weight")
            edges[relation] = replace(joined, properties=only(joined.properties, *read))
        return Graph(nodes, edges)

    def to_state(self) -> dict[str, np.ndarray]:
        """Everything as arrays, for `Embedding.state`."""
        config, arrays = self._parts()
        return {_CONFIG: np.frombuffer(json.dumps(config).encode(), np.uint8), **arrays}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> StoredEncoder | None:
        """None if the state is another kind of method's."""
        if _CONFIG not in state:
            return None
        return cls._of_parts(json.loads(state[_CONFIG].tobytes()), state)

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        inputs, arrays = self.space.state()
        arrays |= {_WEIGHTS + name: weight for name, weight in self.weights.items()}
        recipe = {"objective": self.objective, "settings": dict(self.settings), "seed": self.seed}
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return {"format": FORMAT, **recipe, "inputs": inputs}, contiguous

    @classmethod
    def _of_parts(
        cls, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> StoredEncoder:
        if config["format"] > FORMAT:
            raise RunError(
                f"This encoder has format {config['format']}, from a later release. Upgrade hetvec."
            )
        weights = {k.removeprefix(_WEIGHTS): v for k, v in arrays.items() if k.startswith(_WEIGHTS)}
        space = InputSpace.restore(config["inputs"], arrays)
        return cls(config["objective"], config["settings"], config["seed"], space, weights)


def seen_graph(folder: Path) -> Graph:
    """The nodes, input properties and edges that the encoder in `folder` was trained on."""
    return read_graph(folder / "graph")


def network_in(folder: Path) -> str:
    """The method that can fine-tune the encoder in `folder`."""
    with _reading(folder) as config:
        return config["settings"]["encoder"]


def encoders_root() -> Path:
    return home() / "encoders"


def encoders() -> list[str]:
    """The names of the stored encoders."""
    return sorted(path.parent.name for path in encoders_root().glob(f"[!.]*/{CONFIG_FILE}"))


def find_encoder(name: str) -> Path:
    """The folder of the encoder that is stored under this name."""
    if name not in encoders():
        advice = "`hetvec pretrain gpt-gnn --name NAME` makes one."
        raise InputError(f"{unknown('stored encoder', name, encoders())} {advice}")
    return encoders_root() / name


@contextmanager
def _reading(folder: Path) -> Iterator[dict[str, Any]]:
    try:
        yield json.loads((folder / CONFIG_FILE).read_bytes())
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise RunError(
            f"The encoder in {folder} is damaged or missing ({error}). "
            "Make it again with `hetvec pretrain`."
        ) from None
