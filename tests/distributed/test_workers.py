"""What needs no Ray, and the door to the tests that do."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import hetvec
from hetvec.errors import SettingsError
from hetvec.flows.config import read_config
from hetvec.flows.pipelines.jobs import plan
from hetvec.models.distributed import cluster
from tests.graphs import clinic

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="the ray extra is not installed")
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


@needs_ray
@pytest.mark.timeout(1800)
def test_a_real_cluster_where_there_is_only_loopback(request):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("Ray is tested only in a network namespace, which needs `unshare -rn` and `ip`")
    tests = Path(__file__).with_name("on_loopback.py")
    command = [*ISOLATED, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", str(tests)]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda: hetvec.pretrain("gpt-gnn", clinic(), name="x", workers=2),
        lambda: hetvec.train("hgt", clinic(), link="TREATS", workers=2),
        lambda: hetvec.compare([], clinic(), link="TREATS", workers=2),
        lambda: hetvec.tune("hgt", clinic(), link="TREATS", workers=2),
    ],
)
def test_without_the_extra_the_install_command_is_named(call, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(SettingsError, match=r"pip install 'hetvec\[ray\]'"):
        call()
    assert not hetvec.runs()


def test_a_method_that_cannot_use_workers_says_so():
    with pytest.raises(SettingsError, match="paths trains in one process"):
        hetvec.train("paths", clinic(), link="TREATS", workers=2)


@needs_ray
def test_the_config_file_gives_each_model_its_workers():
    Path("hetvec.toml").write_text(
        '[[pretrain]]\nname = "base"\nworkers = 3\n'
        '[[tasks]]\nlink = "TREATS"\nworkers = 2\n'
        '[[tasks]]\nlink = "HAS_SYMPTOM"\n'
    )
    jobs = [(job.method, job.workers) for job in plan(read_config())]
    assert jobs == [("gpt-gnn", 3), ("hgt", 2), ("paths", 1)]
