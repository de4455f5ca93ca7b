from dataclasses import replace

import numpy as np
import pytest
import torch

from hetvec.errors import RunError
from hetvec.models.base import Compute
from hetvec.models.training import feed, loop
from hetvec.models.training.feed import Feed
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.models.neural import described_clinic, method

ROWS = np.arange(120)


@pytest.fixture(scope="module")
def trial():
    return prepare(described_clinic(), Task(link="TREATS", validation_share=0.2))


@pytest.mark.parametrize("sampling", ["never", "always"])
@pytest.mark.parametrize("steps", [4, 16], ids=["in pre-training", "in fine-tuning"])
def test_an_interrupted_fit_resumes_to_the_same_bytes(
    trial, sampling, steps, tmp_path, monkeypatch
):
    settings = {"sampling": sampling, "pretraining": "gpt-gnn", "pretraining_epochs": 10}
    compute = Compute(3, "cpu", deterministic=True)
    expected = trial.fit(method("hgt", compute, **settings))
    resumable = method("hgt", replace(compute, checkpoint=tmp_path), **settings)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    step, left = loop._step, iter(range(steps))

    def step_until_interrupted(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_step", step_until_interrupted)
        trial.fit(resumable)
    fit = trial.fit(resumable)
    assert fit.report["pretraining"]["resumed_at_epoch"] + fit.report["resumed_at_epoch"] == steps
    assert fit.report["losses"] == expected.report["losses"]
    np.testing.assert_array_equal(fit.predict(ROWS), expected.predict(ROWS))


def test_a_seed_fixes_the_bytes_on_any_threads_and_spares_the_callers_state(monkeypatch):
    def vectors(seed, threads):
        monkeypatch.setenv("HETVEC_THREADS", str(threads))
        compute = Compute(seed, deterministic=True)
        return method("gpt-gnn", compute).embed(described_clinic()).labels["Drug"].vectors.tobytes()

    state = torch.get_rng_state()
    assert vectors(1, threads=1) == vectors(1, threads=3) != vectors(2, threads=1)
    assert torch.equal(state, torch.get_rng_state())


def test_training_stops_early_and_keeps_the_best_epoch(trial):
    hgt = method("hgt", epochs=200, learning_rate=0.03, node_dropout=0)
    fit = trial.fit(hgt)
    best = max(fit.report["validation"], key=lambda entry: entry[1])[0]
    assert fit.chosen["epochs"] == best < len(fit.report["losses"]) < 200
    stopped = hgt.rank(trial.graph, replace(trial.problem, chosen=fit.chosen))
    assert len(stopped.report["losses"]) == best
    np.testing.assert_array_equal(stopped.predict(ROWS), fit.predict(ROWS))


def test_a_graph_too_large_for_one_step_is_sampled(trial, monkeypatch):
    assert trial.fit(method("hgt", epochs=1)).report["batch_size"] == "full graph"
    monkeypatch.setattr(feed, "LARGEST_CPU_STEP", 10_000)
    assert trial.fit(method("hgt", epochs=1)).report["batch_size"] == 512


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_running_out_of_memory_shrinks_the_batch(trial, device, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    encode, fitting = Feed.encode, 32

    def greedy(self, *arguments):
        if not self.batching.sampled or self.batching.size > fitting:
            torch.empty(2**50, device=device)
        return encode(self, *arguments)

    monkeypatch.setattr(Feed, "encode", greedy)
    hgt = method("hgt", Compute(device=device), epochs=3, batch_size=128)
    report = trial.fit(hgt).report
    assert (report["batch_size"], report["out_of_memory"], len(report["losses"])) == (32, 3, 3)
    fitting = 0
    with pytest.raises(RunError, match="ran out of memory"):
        trial.fit(hgt)
