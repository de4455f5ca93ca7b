"""Vectors and ranked, explained predictions for the graph you already have in Neo4j."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `import hetvec` loads no heavy library.
_HOMES = {
    "Config": "hetvec.flows.config",
    "Credentials": "hetvec.connectors.database.credentials",
    "Embedding": "hetvec.graph.embedding",
    "Graph": "hetvec.graph.graph",
    "HetvecError": "hetvec.errors",
    "ManagedServer": "hetvec.connectors.server.managed",
    "Relation": "hetvec.graph.graph",
    "Selection": "hetvec.connectors.database.selection",
    "build": "hetvec.flows.predictions.building",
    "associate": "hetvec.flows.records.associating",
    "changes": "hetvec.flows.records.changing",
    "cluster": "hetvec.flows.communities.clustering",
    "compare": "hetvec.flows.model_selection.comparing",
    "connect": "hetvec.connectors.database.connection",
    "demo": "hetvec.flows.pipelines.demo",
    "explain": "hetvec.flows.predictions.explaining",
    "extract": "hetvec.connectors.database.extract",
    "facets": "hetvec.flows.communities.facets",
    "init": "hetvec.flows.schema.starter",
    "inspect": "hetvec.flows.schema.inspection",
    "load": "hetvec.connectors.database.load",
    "embed": "hetvec.flows.vectors.embed",
    "match": "hetvec.flows.records.matching",
    "methods": "hetvec.models.registry",
    "nearest": "hetvec.connectors.publishing.nearest",
    "publications": "hetvec.connectors.publishing.record",
    "open_graph": "hetvec.connectors.files",
    "open_run": "hetvec.flows.store.runs",
    "read_config": "hetvec.flows.config",
    "pretrain": "hetvec.flows.pretraining",
    "read_graph": "hetvec.graph.folder",
    "refresh": "hetvec.flows.vectors.refresh",
    "rollback": "hetvec.flows.publishing",
    "run": "hetvec.flows.orchestration.launch",
    "runs": "hetvec.flows.store.runs",
    "serve": "hetvec.flows.orchestration.launch",
    "similar": "hetvec.flows.vectors.similar",
    "train": "hetvec.flows.predictions.training",
    "tune": "hetvec.flows.model_selection.tuning",
    "unpublish": "hetvec.flows.publishing",
    "serve_dashboard": "hetvec.ui.server",
    "to_subgraph": "hetvec.connectors.neighbourhood",
    "write_graph": "hetvec.graph.folder",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hetvec' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
