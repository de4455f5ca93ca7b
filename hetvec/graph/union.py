"""Several graphs as one, with no edge from any of them to another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError
from hetvec.graph.graph import Edges, Graph, Nodes
from hetvec.graph.sets import any_set, joined, with_graph_nodes


def side_by_side(graphs: Sequence[Graph]) -> Graph:
    """Labels and relations of one name become one, and each id gains its graph's number.

    A single graph is returned as it is.
    """
    if len(graphs) == 1:
        return graphs[0]
    # A property that names a node's small graph would go on naming the old id.
    graphs = [joined(x, held) if (held := any_set(x)) else x for x in map(with_graph_nodes, graphs)]
    nodes, edges, starts = {}, {}, {}
    for label in dict.fromkeys(label for graph in graphs for label in graph.nodes):
        parts = {n: graph.nodes[label] for n, graph in enumerate(graphs) if label in graph.nodes}
        ids = (
            pc.binary_join_element_wise(str(n + 1), part.ids.cast(pa.string()), "/")
            for n, part in parts.items()
        )
        nodes[label] = Nodes(pa.concat_arrays(ids), _stacked(label, list(parts.values())))
        sizes = np.cumsum([0, *map(len, parts.values())]).tolist()
        starts[label] = dict(zip(parts, sizes, strict=False))
    for relation in dict.fromkeys(relation for graph in graphs for relation in graph.edges):
        moved = [
            replace(
                own,
                source=own.source + starts[relation.source][n],
                target=own.target + starts[relation.target][n],
            )
            for n, graph in enumerate(graphs)
            if (own := graph.edges.get(relation)) is not None
        ]
        edges[relation] = Edges(
            np.concatenate([own.source for own in moved]),
            np.concatenate([own.target for own in moved]),
            _stacked(str(relation), moved),
        )
    return Graph(nodes, edges)


def _stacked(name: str, parts: Sequence[Nodes | Edges]) -> dict[str, pa.Array]:
    """The parts' properties end to end, null where a part lacks one."""
    columns = {}
    for key in dict.fromkeys(key for part in parts for key in part.properties):
        tables = [pa.table({key: part.properties.get(key, pa.nulls(len(part)))}) for part in parts]
        try:
            stacked = pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException:
            kinds = " and ".join(dict.fromkeys(str(table[key].type) for table in tables))
            raise InputError(
                f"{name}.{key} holds {kinds} in these graphs. Give it one type, or rename one."
            ) from None
        columns[key] = stacked[key].combine_chunks()
    return columns
