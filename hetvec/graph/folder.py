"""The graph folder: one Parquet file per label and per relation."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hetvec.graph.graph import Edges, Graph, Nodes, Relation


def read_graph(folder: str | Path) -> Graph:
    """Open a graph folder."""
    folder = Path(folder)
    nodes = {}
    for path in sorted(folder.glob("nodes/*.parquet")):
        columns = _columns(path)
        nodes[path.stem] = Nodes(columns.pop("id"), columns)
    edges = {}
    for path in sorted(folder.glob("edges/*.parquet")):
        relation, columns = Relation(*path.stem.split("__")), _columns(path)
        source = nodes[relation.source].rows_of(columns.pop("source"))
        target = nodes[relation.target].rows_of(columns.pop("target"))
        edges[relation] = Edges(source, target, columns)
    return Graph(nodes, edges)


def write_graph(graph: Graph, folder: str | Path) -> None:
    """Write a graph folder."""
    folder = Path(folder)
    for part in ("nodes", "edges"):
        (folder / part).mkdir(parents=True)
    for label, nodes in graph.nodes.items():
        table = pa.table({"id": nodes.ids, **nodes.properties})
        pq.write_table(table, folder / "nodes" / f"{label}.parquet")
    for relation, edges in graph.edges.items():
        source = graph.nodes[relation.source].ids.take(edges.source)
        target = graph.nodes[relation.target].ids.take(edges.target)
        table = pa.table({"source": source, "target": target, **edges.properties})
        pq.write_table(table, folder / "edges" / f"{'__'.join(relation)}.parquet")


def _columns(path: Path) -> dict[str, pa.Array]:
    table = pq.read_table(path)
    return {name: table[name].combine_chunks() for name in table.column_names}
