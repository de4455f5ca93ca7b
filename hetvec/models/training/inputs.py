"""What a network is fed: each node's encoded properties and its structural vector."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from hetvec.errors import InputError
from hetvec.graph.embedding import Embedding, LabelVectors, unit_rows
from hetvec.graph.features.columns import Matrix
from hetvec.graph.features.conventions import times, why_no_input
from hetvec.graph.features.encoder import FeatureEncoder
from hetvec.graph.graph import Graph, Nodes
from hetvec.models import registry
from hetvec.models.adjacency import edge_weights
from hetvec.models.base import Compute, Embedder
from hetvec.models.training.axes import principal_axes, projected, sample
from hetvec.models.training.edges import EdgeSpace
from hetvec.models.training.settings import ModelSettings

_ROWS_TO_COUNT = 256
_MOST_TIME_STEPS = 256
# Beyond this share, new nodes have too few known neighbours to be placed by those alone.
_MOST_NEW_NODES = 0.25
# With fewer values a node, such as the words of a name, properties alone say too little.
_TELLING_VALUES = 10
_SPARSE_BELOW = 0.25


@dataclass(frozen=True, eq=False)
class Inputs:
    """One float32 table for each label, in the graph's order, and each node's time in steps.

    A table's first `attribute_widths[label]` columns come from properties. `texts` names the
    text property of each label that has one. A table that is mostly zeros may be sparse.
    """

    tables: Mapping[str, Matrix]
    attribute_widths: Mapping[str, int]
    texts: Mapping[str, str]
    times: np.ndarray | None
    edges: EdgeSpace | None = None


@dataclass(frozen=True, eq=False)
class InputSpace:
    """All that was fitted to turn a graph into inputs, so that another is fed in the same space.

    `axes` holds, by label and property, a projection whose last row is the offset. A property
    without one is kept whole.
    """

    features: FeatureEncoder
    axes: Mapping[str, Mapping[str, np.ndarray]]
    structure: Embedding | None
    time_step: float
    edges: EdgeSpace | None = None
    walks: int | None = None

    @classmethod
    def fit(cls, graph: Graph, settings: ModelSettings, compute: Compute) -> InputSpace:
        features = FeatureEncoder.fit(
            graph, settings.include, settings.exclude, settings.text_model
        )
        rng = np.random.default_rng(compute.seed)
        axes, width = {}, settings.feature_dim
        for label, nodes in graph.nodes.items():
            blocks = features.blocks(label, sample(nodes, rng)) if width else {}
            axes[label] = {name: principal_axes(x, width, rng) for name, x in blocks.items()}
        structure = None
        needed = settings.structure == "always" or not _well_described(graph, features, rng)
        if needed and settings.structure_dim and graph.num_edges:
            walker = _walker(graph, settings.structure_dim, settings.structure_walks, compute)
            structure = walker.embed(graph)
        edge_dim = getattr(settings, "edge_dim", 0)
        edges = EdgeSpace.fit(graph, edge_dim, settings.exclude, rng) if edge_dim else None
        return cls(features, axes, structure, _time_step(graph), edges, settings.structure_walks)

    def following(self, graph: Graph, compute: Compute) -> InputSpace:
        """This space with its structural vectors trained on, from where they are, on `graph`."""
        if self.structure is None or not graph.num_edges:
            return self
        walker = _walker(graph, self.structure.dim, self.walks, compute)
        return replace(self, structure=walker.embed(graph, self.structure))

    def reaching(self, graph: Graph, compute: Compute) -> InputSpace:
        """This space, `following` the graph if too many of its nodes are new to be placed."""
        if self.structure is None:
            return self
        joined = has_edges(graph)
        is_far = (joined & ~self.structure.on(graph)[1]).sum() > _MOST_NEW_NODES * joined.sum()
        return self.following(graph, compute) if is_far else self

    def inputs(self, graph: Graph, compute: Compute, changed: np.ndarray | None = None) -> Inputs:
        """Feed a graph. New nodes, and those that `changed` marks, get new structural vectors."""
        structure = self._structure_on(graph, compute, changed)
        tables, widths = {}, {}
        for label, nodes in graph.nodes.items():
            parts = [
                projected(block, self.axes[label].get(name))
                for name, block in self.features.blocks(label, nodes).items()
            ]
            widths[label] = sum(part.shape[1] for part in parts)
            if structure is not None:
                parts.append(unit_rows(structure[graph.span(label)]))
            table = _joined([np.zeros((len(nodes), 0), np.float32), *parts])
            # Each part's rows have a length of about 1, so this gives entries of about 1.
            table *= (table.shape[1] / max(len(parts), 1)) ** 0.5
            tables[label] = table
        node_times = _node_times(graph)
        steps = None if node_times is None else node_times / self.time_step
        return Inputs(tables, widths, self.features.main_texts(), steps, self.edges)

    def _structure_on(
        self, graph: Graph, compute: Compute, changed: np.ndarray | None
    ) -> np.ndarray | None:
        if self.structure is None:
            return None
        table, found = self.structure.on(graph)
        wanted = has_edges(graph) & (~found if changed is None else ~found | changed)
        if not wanted.any():
            return table
        walker = _walker(graph, self.structure.dim, self.walks, compute)
        placed = walker.extend(graph, self.structure, wanted)
        if len(placed):
            fresh, found = placed.on(graph)
            table[found] = fresh[found]
        return table

    def report(self, graph: Graph) -> dict[str, Any]:
        """The properties of nodes and of edges that were used, and those that were skipped."""
        report = self.features.report()
        for label, nodes in graph.nodes.items():
            for name in sorted(nodes.properties.keys() - self.features.columns.get(label, {})):
                why = why_no_input(graph, label, name) or "is no input of the stored encoder"
                report["skipped"].setdefault(f"{label}.{name}", why)
        for kind, names in self.edges.features.report().items() if self.edges else ():
            report[kind] |= names
        return report

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and arrays, from which `restore` rebuilds this."""
        features, arrays = self.features.state()

        def kept(array: np.ndarray) -> str:
            name = f"inputs.{len(arrays)}"
            arrays[name] = array
            return name

        axes = {
            label: {name: kept(array) for name, array in own.items()}
            for label, own in self.axes.items()
        }
        values = {"features": features, "axes": axes, "time_step": self.time_step}
        values["walks"] = self.walks
        if self.edges is not None:
            edge_features, own = self.edges.features.state()
            values["edges"] = {
                "features": edge_features,
                "arrays": {name: kept(array) for name, array in own.items()},
                "axes": {name: kept(array) for name, array in self.edges.axes.items()},
                "width": self.edges.width,
            }
        if self.structure is not None:
            values["structure_state"] = {k: kept(v) for k, v in self.structure.state.items()}
            values["structure"] = {
                label: [
                    kept(_pack(part.nodes.ids)),
                    *(kept(table) for table in (part.vectors, part.context) if table is not None),
                ]
                for label, part in self.structure.labels.items()
            }
        return values, arrays

    @classmethod
    def restore(cls, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> InputSpace:
        def fetched(names: Mapping[str, str]) -> dict[str, np.ndarray]:
            return {key: arrays[name] for key, name in names.items()}

        structure = None
        if "structure" in values:
            labels = {
                label: LabelVectors(Nodes(_unpack(arrays[ids])), *(arrays[t] for t in tables))
                for label, (ids, *tables) in values["structure"].items()
            }
            structure = Embedding(labels, state=fetched(values["structure_state"]))
        axes = {label: fetched(names) for label, names in values["axes"].items()}
        features = FeatureEncoder.restore(values["features"], arrays)
        edges = None
        if own := values.get("edges"):
            edge_features = FeatureEncoder.restore(own["features"], fetched(own["arrays"]))
            edges = EdgeSpace(edge_features, fetched(own["axes"]), own["width"])
        return cls(features, axes, structure, values["time_step"], edges, values.get("walks"))


def has_edges(graph: Graph) -> np.ndarray:
    joined = np.zeros(graph.num_nodes, bool)
    for relation, edges in graph.edges.items():
        joined[graph.span(relation.source)][edges.source] = True
        joined[graph.span(relation.target)][edges.target] = True
    return joined


def _walker(graph: Graph, dim: int, walks: int | None, compute: Compute) -> Embedder:
    # A short window, since the network itself looks further.
    settings: dict[str, Any] = {"dim": dim, "window": 4, "head_start": True}
    settings |= {"walks_per_node": walks} if walks else {}
    try:
        for relation in graph.edges:
            edge_weights(graph, relation, "weight")
    except InputError:
        # Such as signed ratings, which no walk can follow and most networks never read.
        settings["weight"] = ""
    return registry.create("metapath2vec", Embedder, settings, compute)


def _well_described(graph: Graph, features: FeatureEncoder, rng: np.random.Generator) -> bool:
    """Whether every label's properties tell its nodes apart."""
    samples = {label: sample(own, rng, _ROWS_TO_COUNT) for label, own in graph.nodes.items()}
    # The size of a sparse block counts its entries alone.
    return all(
        features.matrix(label, own).size >= _TELLING_VALUES * len(own)
        for label, own in samples.items()
    )


def _joined(parts: list[Matrix]) -> Matrix:
    """The parts side by side, and sparse if that is mostly zeros."""
    cells = sum(part.shape[0] * part.shape[1] for part in parts)
    if sum(part.size for part in parts) < _SPARSE_BELOW * cells:
        return hstack([csr_array(part) for part in parts], "csr")
    return np.hstack([x.toarray() if isinstance(x, csr_array) else x for x in parts])


def _node_times(graph: Graph) -> np.ndarray | None:
    own = {label: times(nodes.properties) for label, nodes in graph.nodes.items()}
    if all(values is None for values in own.values()):
        return None
    return np.concatenate(
        [np.full(len(graph.nodes[k]), np.nan) if v is None else v for k, v in own.items()]
    )


def _time_step(graph: Graph) -> float:
    """Whole years stay years. Finer or longer times are cut into equal steps."""
    values = _node_times(graph)
    known = np.zeros(0) if values is None else values[~np.isnan(values)]
    span = float(np.ptp(np.percentile(known, [1, 99]))) if len(known) else 0
    plain = span <= _MOST_TIME_STEPS and np.array_equal(known, known.round())
    return 1.0 if plain or not span else span / _MOST_TIME_STEPS


def _pack(ids: pa.Array) -> np.ndarray:
    sink, table = pa.BufferOutputStream(), pa.table({"id": ids})
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _unpack(packed: np.ndarray) -> pa.Array:
    return pa.ipc.open_stream(pa.py_buffer(packed)).read_all()["id"].combine_chunks()
