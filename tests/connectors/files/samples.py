"""Write small files, and show a graph in a form that a test can state."""

import gzip
from pathlib import Path

from hetvec.connectors.files.opening import open_graph


def write(files, folder="data"):
    """`files` is {relative path: text or bytes}. Names that end in .gz are compressed."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return Path(folder)


def open_file(content, name="edges.csv"):
    return open_graph(write({name: content}) / name)


def triples(graph):
    """Every edge as "Label:id TYPE Label:id", sorted."""
    found = []
    for (source, kind, target), edges in graph.edges.items():
        starts = graph.nodes[source].ids.take(edges.source).to_pylist()
        ends = graph.nodes[target].ids.take(edges.target).to_pylist()
        found += [f"{source}:{a} {kind} {target}:{b}" for a, b in zip(starts, ends, strict=True)]
    return sorted(found)


def values(part):
    return {name: column.to_pylist() for name, column in part.properties.items()}
