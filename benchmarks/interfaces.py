"""Seconds for everyday jobs through each interface, on awkward graphs of several sizes.

python -m benchmarks.interfaces [--sizes 200 20000] [--shapes hubs] [--interfaces cli python]

`cold` is the command with no kernel compiled, as after an install. `python` is the function in a
process that has already called it, so it is the work alone. `flow` is `hetvec run`.
"""

import argparse
import os
import subprocess
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np

import hetvec
from benchmarks.common import print_row, timed
from benchmarks.scale import peak_memory
from benchmarks.shapes import SHAPES

HETVEC = [sys.executable, "-m", "hetvec"]


class Job(NamedTuple):
    command: str
    call: object
    config: str | None = None


JOBS = {
    "inspect": Job("inspect --graph graph", lambda: hetvec.inspect("graph")),
    "embed prone": Job(
        "embed prone --graph graph", lambda: hetvec.embed("prone", "graph"), 'method = "prone"'
    ),
    "embed metapath2vec": Job(
        "embed metapath2vec --graph graph",
        lambda: hetvec.embed("metapath2vec", "graph"),
        'method = "metapath2vec"',
    ),
    "similar": Job("similar Item:0", lambda: hetvec.similar("Item:0")),
    "cluster": Job("cluster", lambda: hetvec.cluster()),
    "associate": Job(
        "associate Item Item --through User --via LIKES --graph graph",
        lambda: hetvec.associate("Item", "Item", "graph", through="User", via=["LIKES"]),
    ),
    "train --classify": Job(
        "train --classify Item.kind --graph graph",
        lambda: hetvec.train(graph="graph", classify="Item.kind"),
        'tasks = [{classify = "Item.kind"}]',
    ),
    "train --link": Job(
        "train --link LIKES --for User --graph graph",
        lambda: hetvec.train(graph="graph", link="LIKES", for_label="User"),
        'tasks = [{link = "LIKES", for = "User"}]',
    ),
    "explain": Job(
        "explain User:0 Item:0 --graph graph", lambda: hetvec.explain("User:0", "Item:0", "graph")
    ),
}


def command(line, **variables):
    """Run a command, and give its peak memory."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return peak_memory([*HETVEC, *line.split()], env={**os.environ, **variables}, **quiet)


def cli(job):
    return timed(partial(command, job.command))


def cold(job):
    return timed(partial(command, job.command, NUMBA_CACHE_DIR=mkdtemp(dir=Path.cwd())))


def python(job):
    return 0, timed(job.call)[1]


def flow(job):
    if job.config is None:
        return 0, ""
    # A name of its own, or the run would start from the last one's vectors.
    name = len(hetvec.runs())
    Path("hetvec.toml").write_text(f'graph = "graph"\nname = "{name}"\n{job.config}\n')
    return timed(partial(command, "run"))


INTERFACES = {interface.__name__: interface for interface in (cold, cli, python, flow)}


def measure(interface, shape, size):
    hetvec.write_graph(SHAPES[shape](size, np.random.default_rng(0)), "graph")
    peaks, seconds = zip(*map(INTERFACES[interface], JOBS.values()), strict=True)
    return *(each and f"{each:.2f}" for each in seconds), max(peaks) / 1e9 or ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 2000, 20_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=["cli"])
    args = parser.parse_args()
    print_row("--help", np.median([cli(Job("--help", None))[1] for _ in range(5)]))
    print_row("Interface", "Shape", "Nodes", *JOBS, "Peak GB")
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["HETVEC_HOME"] = str(Path(folder, "home"))
        # Unreported: these compile the kernels, import the libraries and make Prefect's database.
        measure("python", "text", 200)
        if "flow" in args.interfaces:
            flow(JOBS["embed prone"])
        for interface in args.interfaces:
            for shape in args.shapes:
                for size in args.sizes:
                    print_row(interface, shape, size, *measure(interface, shape, size))


if __name__ == "__main__":
    main()
