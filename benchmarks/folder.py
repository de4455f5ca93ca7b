"""Write and open a graph folder of 1M nodes and 10M edges, beside pandas.

python -m benchmarks.folder [NODES EDGES]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.common import power_law_graph, print_row, timed
from hetvec.connectors.files.opening import open_graph
from hetvec.graph.folder import write_graph


def open_with_pandas(folder):
    """The quickest usual way from the same files to the rows of each edge's ends."""
    index = {path.stem: pd.Index(pd.read_parquet(path)["id"]) for path in folder.glob("nodes/*")}
    ends = {}
    for path in folder.glob("edges/*"):
        relation, table = tuple(path.stem.split("__")), pd.read_parquet(path)
        ends[relation] = (
            index[relation[0]].get_indexer(table["source"]),
            index[relation[2]].get_indexer(table["target"]),
        )
    return ends


def open_with_hetvec(folder):
    return {name: (each.source, each.target) for name, each in open_graph(folder).edges.items()}


def main(num_nodes=1_000_000, num_edges=10_000_000):
    graph = power_law_graph(num_nodes, num_edges)
    with TemporaryDirectory() as scratch:
        own, by_hand, text = (Path(scratch, name) for name in ("own", "by_hand", "text"))
        print_row("Step", "Seconds")
        print_row("write", timed(lambda: write_graph(graph, own))[1])
        for path in own.glob("*/*.parquet"):
            table, name = pq.read_table(path), path.relative_to(own)
            for folder in (by_hand, text):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, by_hand / name)
            pyarrow.csv.write_csv(table, text / name.with_suffix(".csv"))

        for step, work in {
            "open, written by hetvec": lambda: open_with_hetvec(own),
            "open, written by pyarrow's defaults": lambda: open_with_hetvec(by_hand),
            "the same with pandas": lambda: open_with_pandas(by_hand),
            "open, as CSV": lambda: open_with_hetvec(text),
        }.items():
            ends, seconds = timed(work)
            for relation, edges in graph.edges.items():
                assert np.array_equal(ends[relation], (edges.source, edges.target))
            print_row(step, seconds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
