"""`refresh` after 1% new nodes, beside a full run: python -m benchmarks.refresh

Both read a graph folder and end in the run store, so neither pays for Neo4j or Prefect. With a
database both would add one extraction, and the full run would write a hundred times the vectors.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import power_law_graph, print_row, timed
from hetvec.flows.config import Config
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.source import read_source
from hetvec.flows.steps import run_step
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.vectors.refresh import place_changed
from hetvec.graph.folder import write_graph


def refresh(folder, base):
    """What `hetvec refresh` does before it writes to the database."""
    with pruned_run("refresh", method=base.method, config=base.config, previous=base.id) as run:
        with run.step("extract"):
            graph, origin = read_source(folder)
            run.describe_graph(graph, origin, keep=True)
        run_step("fit", place_changed, run, graph, "cpu", resumable=False)
    return run.record


def report(name, record, count, seconds):
    steps = ", ".join(f"{step} {each:.1f}" for step, each in record.timings.items())
    print_row(name, f"{count:,}", seconds, steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--walks-per-node", type=int, help="By default, the method's default.")
    options = parser.parse_args()
    settings = {"walks_per_node": options.walks_per_node}
    with TemporaryDirectory() as scratch:
        os.environ["HETVEC_HOME"] = str(Path(scratch, "home"))
        before, after = Path(scratch, "before"), Path(scratch, "after")
        graph, rng = power_law_graph(options.nodes, 10 * options.nodes), np.random.default_rng(0)
        old = {label: rng.random(len(nodes)) >= 0.01 for label, nodes in graph.nodes.items()}
        write_graph(graph, after)
        write_graph(graph.subgraph(old), before)
        del graph

        config = Config(method="metapath2vec", graph=before, settings=settings, device="cpu")
        print_row("Job", "Vectors fitted", "Seconds", "By step")
        print_row("---", "---", "---", "---")
        (full,), full_seconds = timed(Pipeline(config).run)
        report("full run", full, full.counts["vectors"], full_seconds)
        refreshed, seconds = timed(lambda: refresh(after, full))
        report("refresh", refreshed, refreshed.counts["placed"], seconds)
    print(f"refresh is {full_seconds / seconds:.1f} times faster")


if __name__ == "__main__":
    main()
