import subprocess
import sys

import pytest
import torch

from hetvec.errors import SettingsError
from hetvec.models import device
from hetvec.models.device import CPU, resolve_device


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(device, "gpu_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: f"card {gpu}")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: (9, 0))
    monkeypatch.setattr(device, "find_spec", lambda name: name)
    device.triton_obstacle.cache_clear()
    yield
    device.triton_obstacle.cache_clear()


@pytest.mark.parametrize("wanted", ["gpu", "cuda:", "cuda:-1", "CPU", ""])
def test_an_unknown_device_lists_the_choices(wanted):
    with pytest.raises(SettingsError, match="auto, cpu, cuda or cuda:N"):
        resolve_device(wanted)


def test_without_a_gpu_auto_is_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(device, "gpu_count", lambda: 0)
    assert resolve_device("auto") == CPU
    with pytest.raises(SettingsError, match="Choose auto or cpu"):
        resolve_device("cuda")


def test_a_gpu_that_is_not_there_lists_those_that_are(two_gpus):
    with pytest.raises(SettingsError, match="cuda:0, cuda:1"):
        resolve_device("cuda:2")


def test_without_a_compiler_the_record_says_plain_torch(two_gpus, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    chosen = resolve_device("cuda:1")

    assert (chosen.name, chosen.triton) == ("cuda:1", False)
    assert chosen.description == "cuda:1 (card 1, plain torch, since there is no C compiler)"


@pytest.mark.gpu
def test_auto_loads_torch_only_where_there_is_a_driver():
    code = (
        "import sys; from hetvec.models.device import *; "
        "print(resolve_device('auto').name, 'torch' in sys.modules)"
    )
    root = device.__file__.removesuffix("hetvec/models/device.py")
    output = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root)
    name = "cuda:0" if torch.cuda.is_available() else "cpu"
    assert output.split() == [name, str(device._has_cuda_driver())]
