"""Work out what a path holds, and read it."""

from pathlib import Path

from hetvec.graph.folder import read_graph
from hetvec.graph.graph import Graph


def open_graph(source: str | Path) -> Graph:
    """Read a graph from a folder, a file, or the name of a data set."""
    if str(source) == "demo":
        from hetvec.connectors.datasets.demo import demo_graph

        return demo_graph()
    return read_graph(source)
