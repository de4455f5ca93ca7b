"""The whole flow on a generated graph: each step's seconds, and the peak memory of all processes.

python -m benchmarks.scale 5000000 50000000 --walks-per-node 1
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import power_law_graph, print_row, timed
from hetvec.graph.folder import write_graph

CONFIGS = {
    "metapath2vec": 'method = "metapath2vec"\n[settings]\nwalks_per_node = {walks}',
    "gpt-gnn": '[[pretrain]]\nname = "base"\n[pretrain.settings]\n'
    'epochs = 1\nsampling = "always"\nstructure_walks = {walks}',
}


def resident(process):
    """Bytes in use by a process and all that it started, mapped files included."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += each.memory_info().rss
    return total


def peak_memory(command, **options):
    process, peak = psutil.Popen(command, **options), 0
    while process.poll() is None:
        peak = max(peak, resident(process))
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    return peak


def measure(folder, config):
    (folder / "hetvec.toml").write_text(f'graph = "graph"\n{config}\n')
    hetvec = [sys.executable, "-m", "hetvec"]
    options = {"cwd": folder, "env": {**os.environ, "HETVEC_HOME": str(folder / "home")}}
    peak, seconds = timed(lambda: peak_memory([*hetvec, "run"], **options))
    record = json.loads(subprocess.check_output([*hetvec, "runs", "--json"], **options))[0]
    steps = ", ".join(f"{step} {took:.1f}" for step, took in record["timings"].items())
    return seconds, steps, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int)
    parser.add_argument("edges", type=int)
    parser.add_argument("--walks-per-node", type=int, default=10)
    parser.add_argument("--methods", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_graph(power_law_graph(args.nodes, args.edges), Path(name, "graph"))
        print_row("Method", "Nodes", "Edges", "Seconds", "By step", "Peak GB")
        for method in args.methods:
            config = CONFIGS[method].format(walks=args.walks_per_node)
            print_row(method, args.nodes, args.edges, *measure(Path(name), config))


if __name__ == "__main__":
    main()
