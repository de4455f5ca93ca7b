import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app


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


def test_help_lists_every_command_in_full():
    lines = CliRunner().invoke(app, ["-h"]).output.splitlines()
    listed = {line.split()[0] for line in lines if line.startswith("  ")}
    assert get_command(app).commands.keys() <= listed
    assert not any(line.endswith("...") for line in lines[1:])


def test_the_version_is_the_installed_one():
    assert CliRunner().invoke(app, ["--version"]).output == f"hetvec {version('hetvec')}\n"


def test_every_public_name_exists():
    assert all(callable(getattr(hetvec, name)) for name in hetvec.__all__)
