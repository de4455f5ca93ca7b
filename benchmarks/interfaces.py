"""Seconds and peak memory of everyday commands, on awkward graphs of several sizes.

python -m benchmarks.interfaces [--sizes 200 5000 50000] [--shapes hubs text] [--cold]

`--cold` gives each graph an empty kernel cache, as after an install.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import print_row, timed
from benchmarks.scale import peak_memory
from benchmarks.shapes import SHAPES
from hetvec.graph.folder import write_graph

COMMANDS = [
    "inspect --graph graph",
    "embed metapath2vec --graph graph",
    "embed prone --graph graph",
    "similar Item:0",
    "cluster",
    "associate Item Item --through User --via LIKES --graph graph",
    "train --classify Item.kind --graph graph",
    "train --link LIKES --for User --graph graph",
    "explain User:0 Item:0 --graph graph",
]
HETVEC = [sys.executable, "-m", "hetvec"]


def measure(command, folder, variables):
    run = partial(peak_memory, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
    peak, seconds = timed(lambda: run([*HETVEC, *command.split()]))
    return f"{seconds:.1f} s, {peak / 1e9:.1f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 5000, 50_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--cold", action="store_true")
    args = parser.parse_args()
    helps = [timed(partial(subprocess.check_output, [*HETVEC, "--help"]))[1] for _ in range(5)]
    print_row("--help", np.median(helps))
    print_row("Shape", "Nodes", *(command.partition(" --graph")[0] for command in COMMANDS))
    for shape in args.shapes:
        for size in args.sizes:
            with tempfile.TemporaryDirectory() as folder:
                write_graph(SHAPES[shape](size, np.random.default_rng(0)), Path(folder, "graph"))
                variables = {**os.environ, "HETVEC_HOME": str(Path(folder, "home"))}
                if args.cold:
                    variables["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
                print_row(shape, size, *(measure(x, folder, variables) for x in COMMANDS))


if __name__ == "__main__":
    main()
