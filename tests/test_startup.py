import subprocess
import sys

import pytest

import hetvec


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pyarrow", "pydantic", "neo4j", "torch", "prefect"}),
        (["methods"], {"numba", "torch", "prefect"}),
    ],
)
def test_a_quick_command_loads_no_heavy_library(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "hetvec", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & unwanted


def test_every_public_name_exists():
    assert all(callable(getattr(hetvec, name)) for name in hetvec.__all__)
