"""Tests on a real Ray cluster. test_workers.py runs them where there is no network but loopback."""

import os
import signal
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

import hetvec
from hetvec.errors import HetvecError, RunError
from hetvec.flows.orchestration.server import local_server
from hetvec.models.distributed.cluster import cluster
from hetvec.models.distributed.group import kept_workers, on_workers
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task
from tests.described import described
from tests.distributed import probes
from tests.graphs import clinic

SMALL = {"dim": 16, "structure_dim": 0}


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    if up != ["lo"]:
        pytest.exit("These tests run only in a network namespace. Run test_workers.py.", 1)


@pytest.fixture(scope="module")
def trial():
    return prepare(described(clinic()), Task(classify="Disease.label", validation_share=0.2))


def packets_with_no_route():
    """How often anything in this namespace has tried to reach another host."""
    names, values = Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(values.split()[names.split().index("OutNoRoutes")])


def learners(trial, workers):
    batch = -(-len(trial.problem.train) // workers)
    make = partial(probes.classifier, trial, workers, epochs=1)
    return {
        "whole": make(),
        "batch": make(kind=probes.Unsampled, sampling="always", batch_size=batch),
        "long": make(epochs=20, learning_rate=0.01),
    }


@pytest.mark.parametrize(
    ("address", "message"),
    [("127.0.0.1:1", "Cannot join the Ray cluster"), ("ray://127.0.0.1:1", "HOST:PORT")],
)
def test_a_bad_address_is_refused(address, message, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(HetvecError, match=message), cluster(2):
        pass


def state():
    listening = [x for x in psutil.net_connections("inet") if x.status == psutil.CONN_LISTEN]
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    return listening, handlers, os.environ.get("HOME"), packets_with_no_route()


@pytest.fixture(scope="module")
def running():
    """A local cluster, which must try no other host and leave nothing behind."""
    before = state()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        with cluster(2):
            yield
    assert state() == before


class TestOneGroupOfWorkers:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def kept(cls, running):
        with kept_workers(2):
            yield

    @pytest.fixture(scope="class")
    @classmethod
    def team(cls, trial):
        tight = probes.classifier(
            trial, 2, probes.ShortOfMemory, epochs=2, sampling="always", batch_size=64
        )
        return on_workers(partial(probes.examine, learners(trial, 2) | {"tight": tight}), 2, "cpu")

    @pytest.mark.parametrize("name", ["whole", "batch"])
    def test_two_workers_give_the_gradients_of_one_on_the_joined_batch(self, team, trial, name):
        assert len(trial.problem.train) % 2, "unequal shares must be weighted"
        alone = learners(trial, 1)[name]
        report, expected = probes.train(alone), probes.gradients(alone)
        assert team[name]["report"]["losses"] == pytest.approx(report["losses"], rel=1e-5)
        assert team[name]["gradients"].keys() == expected.keys()
        assert sum(np.any(gradient) for gradient in expected.values()) > len(expected) / 2
        for key, gradient in expected.items():
            np.testing.assert_allclose(team[name]["gradients"][key], gradient, atol=1e-6)

    def test_two_workers_reach_the_validation_scores_of_one(self, team, trial):
        expected = np.array(probes.train(learners(trial, 1)["long"])["validation"])
        assert expected[-1, 1] > expected[0, 1]
        np.testing.assert_allclose(team["long"]["report"]["validation"], expected, atol=0.01)

    def test_each_worker_infers_half_of_the_rows(self, team, trial):
        alone = learners(trial, 1)["whole"]
        probes.train(alone)
        expected = alone.feed.infer(alone.model)
        assert team["rows"] == len(expected) / 2
        np.testing.assert_allclose(team["vectors"], expected, atol=1e-3)
        np.testing.assert_allclose(team["one vector"], expected[[5]], atol=1e-3)

    def test_one_worker_out_of_memory_shrinks_the_batches_of_all(self, team):
        report = team["tight"]["report"]
        assert (report["batch_size"], report["out_of_memory"], len(report["losses"])) == (16, 2, 2)

    def test_the_graph_and_its_inputs_lie_in_shared_memory(self, team):
        for permissions, file in team["mapped"]:
            assert permissions.endswith("s") and "plasma" in file, team["mapped"]

    def test_everything_listens_on_loopback_only(self, team):
        addresses = {ip_address(address) for address, _ in team["listening"]}
        assert team["pid"] in {pid for _, pid in team["listening"]}
        assert all((getattr(x, "ipv4_mapped", None) or x).is_loopback for x in addresses), addresses

    def test_a_killed_worker_resumes_from_the_checkpoint(self, trial, tmp_path):
        doomed = probes.classifier(trial, 2, probes.Doomed, tmp_path / "checkpoint", epochs=6)
        doomed.mark = tmp_path / "killed"
        report, expected = probes.train(doomed), probes.train(probes.classifier(trial, 1, epochs=6))
        assert doomed.mark.exists()
        assert report["resumed_at_epoch"] == 3
        assert report["losses"] == pytest.approx(expected["losses"], rel=1e-3)
        assert list((tmp_path / "checkpoint").iterdir())

    def test_more_workers_than_the_cluster_seats_are_refused(self):
        with pytest.raises(RunError, match="cannot seat 1000 workers"):
            on_workers(print, 1000, "cpu")

    def test_train_reaches_the_score_of_one_worker(self):
        settings = probes.EXACT | {"epochs": 30, "learning_rate": 0.01}
        task = {"link": "TREATS", "settings": settings}
        shared, alone = (hetvec.train("hgt", clinic(), workers=n, **task) for n in (2, 1))
        two, one = shared.record.scores[0], alone.record.scores[0]
        assert (shared.record.workers, len(shared.predictions)) == (2, len(alone.predictions))
        assert two.value > two.baseline
        assert two.value == pytest.approx(one.value, abs=0.05)

    def test_pretraining_reaches_the_loss_of_one_worker(self):
        settings = SMALL | {"epochs": 30, "sampling": "always", "batch_size": 75}
        shared = hetvec.pretrain(
            "gpt-gnn", described(clinic()), name="two", settings=settings, workers=2
        ).record
        settings["batch_size"] *= 2
        alone = hetvec.pretrain(
            "gpt-gnn", described(clinic()), name="one", settings=settings
        ).record
        assert (shared.workers, alone.workers) == (2, 1)
        assert shared.devices["fit"].startswith("2 Ray workers")
        two, one = (record.reports["fit"]["losses"] for record in (shared, alone))
        assert two[-1] < 0.9 * two[0]
        assert two[-1] == pytest.approx(one[-1], rel=0.15)

    def test_a_refusal_in_a_worker_reaches_the_caller_as_it_is(self, trial):
        learner = probes.classifier(trial, 2, epochs=2)
        learner.head.bias.detach().fill_(np.nan)
        with pytest.raises(RunError, match=r"^Training diverged in epoch 1"):
            probes.train(learner)


def test_compare_and_tune_fan_out_and_agree_with_one_worker(running, monkeypatch, tmp_path):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    task = {"graph": clinic(), "link": "TREATS", "settings": SMALL | {"epochs": 3}}
    search = {"heads": [3, 2]}
    with local_server() as server:
        tables = [hetvec.compare(["hgt"], seeds=3, workers=n, **task) for n in (2, 1)]
        tuned = [hetvec.tune("hgt", search=search, workers=n, **task) for n in (2, 1)]
        flows = httpx.post(
            f"{server.url}/api/flows/filter",
            auth=tuple(server.login.split(":")),
            trust_env=False,
        )
    assert {flow["name"] for flow in flows.json()} == {"hetvec-compare", "hetvec-tune"}
    two, one = (table["mean"].to_pylist() for table in tables)
    assert two == pytest.approx(one, abs=1e-3)
    two, one = ([attempt.score or attempt.error for attempt in x.attempts] for x in tuned)
    assert two == pytest.approx(one, abs=1e-3)
