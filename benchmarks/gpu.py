"""Everything that needs a GPU: its tests, then metapath2vec and HGT beside PyG.

python -m benchmarks.gpu
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.common import timed
from hetvec.models.device import resolve_device

# Without conftest the tests need no database driver, and so run on a bare GPU node.
TESTS = ["pytest", "-q", "--noconftest", "-m", "gpu", "--tb=short"]
STEPS = [
    (
        "metapath2vec",
        ["benchmarks.metapath2vec", "pyg", "quality", "scale", "--device", "cuda"],
        {},
    ),
    ("the same on the CPU", ["benchmarks.metapath2vec", "quality"], {}),
    (
        "the same without Triton",
        ["benchmarks.metapath2vec", "quality", "--device", "cuda"],
        {"CC": "none"},
    ),
    ("HGT", ["benchmarks.hgt", "--device", "cuda"], {}),
]


def start(arguments, variables):
    return subprocess.Popen([sys.executable, "-m", *arguments], env={**os.environ, **variables})


def main():
    print(resolve_device("cuda").description, flush=True)
    files = [x for x in Path("tests/models").rglob("test_*.py") if "mark.gpu" in x.read_text()]
    tests = [start([*TESTS, str(file)], {"HETVEC_THREADS": "2"}) for file in files]
    statuses = [process.wait() for process in tests]
    for title, arguments, variables in STEPS:
        print(f"\n## {title}", flush=True)
        statuses.append(start(arguments, variables).wait())
    return any(statuses)


if __name__ == "__main__":
    failed, seconds = timed(main)
    print(f"\n{'Failed' if failed else 'Done'} in {seconds:.0f} s.")
    sys.exit(failed)
