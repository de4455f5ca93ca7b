"""Vectors and ranked, explained predictions for the graph you already have in Neo4j."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `import hetvec` loads no heavy library.
_HOMES = {
    "Embedding": "hetvec.graph.embedding",
    "Graph": "hetvec.graph.graph",
    "HetvecError": "hetvec.errors",
    "Relation": "hetvec.graph.graph",
    "open_graph": "hetvec.connectors.files",
    "read_graph": "hetvec.graph.folder",
    "write_graph": "hetvec.graph.folder",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hetvec' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
