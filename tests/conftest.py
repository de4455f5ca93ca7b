import os

import pytest
from hypothesis import settings

from hetvec.models.device import gpu_count

pytest_plugins = ["tests.servers"]

# Two test processes share the cores. Numerical libraries read these when they are first imported.
os.environ.update(HETVEC_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# These folders test code whose threads share state.
THREADED = {"connectors", "walks"}

if not gpu_count():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep every test away from the developer's own runs, `.env` and database."""
    monkeypatch.setenv("HETVEC_HOME", str(tmp_path / "home"))
    for name in ("NEO4J_URI", "NEO4J_USERNAME", "NEO4J_PASSWORD", "NEO4J_DATABASE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def threads(request, monkeypatch):
    if THREADED & set(request.path.parts):
        monkeypatch.setenv("HETVEC_THREADS", "2")
