"""`run` and `serve` as users start them, with a real Prefect server that these tests share."""

import json
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import httpx
import psutil
import pytest

import hetvec
from hetvec.connectors.database.load import load
from hetvec.connectors.publishing.record import publication
from hetvec.errors import RunError
from hetvec.flows.orchestration.server import local_server
from hetvec.flows.store.runs import open_run, runs
from hetvec.home import home
from tests.flows.pipelines import QUICK, gone, started, vectors_in, vectors_of, wait_for
from tests.graphs import clinic

SETTINGS = "[settings]\n" + "".join(f"{name} = {value}\n" for name, value in QUICK.items())


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def prefect(shared_home):
    """Our private server, which the commands in these tests join."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HETVEC_HOME", str(shared_home))
        with local_server(full=True) as server:
            server.wait()
            processes = servers_of(shared_home)
            yield server
    assert processes
    wait_for(lambda: gone(processes), seconds=30)


@pytest.fixture
def api(prefect, shared_home, database, monkeypatch):
    monkeypatch.setenv("HETVEC_HOME", str(shared_home))
    monkeypatch.setenv("PREFECT_HOME", str(shared_home / "client"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    load(clinic(diseases=200, groups=10), database)
    login = tuple(prefect.login.split(":"))
    with httpx.Client(
        base_url=f"{prefect.url}/api", auth=login, trust_env=False, timeout=60
    ) as client:
        yield client


def servers_of(folder):
    return [
        child
        for child in psutil.Process().children()
        if "orchestration.server_process" in (line := " ".join(child.cmdline()))
        and str(folder) in line
    ]


def files_holding(secret, *folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert any(file.name == "prefect.db" for file in files)
    return [file for file in files if secret.encode() in file.read_bytes()]


def assert_private(server, folder):
    (process,) = servers_of(folder)
    assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
    login = tuple(server.login.split(":"))
    settings = httpx.get(f"{server.url}/api/admin/settings", auth=login, timeout=60).json()
    assert settings["server"]["analytics_enabled"] is False
    assert server.login_file.stat().st_mode & 0o077 == 0
    with pytest.raises(HTTPError, match="401"):
        urlopen(f"{server.url}/api/admin/version")
    foreign = httpx.get(f"{server.url}/api/health", headers={"Origin": "http://other.test"})
    assert "access-control-allow-origin" not in foreign.headers


def test_the_full_server_is_on_loopback_behind_a_password(prefect, shared_home):
    assert_private(prefect, shared_home)
    assert httpx.get(prefect.url).headers["content-type"].startswith("text/html")


def test_the_brief_server_is_as_private_and_stores_the_steps_before_it_stops():
    hetvec.write_graph(clinic(), "graph")
    with local_server() as server:
        hetvec.run(hetvec.Config(graph="graph", settings=QUICK), own_server=True)
        assert_private(server, home())
        processes = servers_of(home())
    wait_for(lambda: gone(processes), seconds=30)
    with closing(sqlite3.connect(home() / "prefect" / "prefect.db")) as stored:
        steps = dict(stored.execute("SELECT name, state_name FROM task_run"))
    assert [steps[name] for name in ("extract", "evaluate", "fit")] == ["Completed"] * 3


def test_the_server_stops_when_its_last_user_is_killed(tmp_path):
    code = (
        "from hetvec.flows.orchestration.server import local_server\n"
        "with local_server(): print('joined', flush=True); __import__('time').sleep(600)"
    )
    with started("-c", code, log=tmp_path / "log") as process:
        wait_for(lambda: "joined" in (tmp_path / "log").read_text())
        (server,) = process.children()
    wait_for(lambda: gone([server]), seconds=60)


def test_a_server_that_cannot_start_says_so(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("PREFECT_SERVER_API_PORT", str(taken.getsockname()[1]))
        with pytest.raises(RunError, match=r"server\.log says why"), local_server() as server:
            server.wait()
    assert "already in use" in (server.folder.path / "server.log").read_text()


def test_a_run_outlasts_a_restart_of_neo4j_and_leaks_no_password(
    api, server, database, shared_home, tmp_path
):
    Path("hetvec.toml").write_text(f'method = "metapath2vec"\nwrite = "restarted"\n{SETTINGS}')
    log = tmp_path / "log"
    with started("-m", "hetvec", "run", log=log) as process:
        wait_for(lambda: "- evaluate" in log.read_text() or process.poll())
        server.stop()
        wait_for(lambda: "trying again" in log.read_text() or process.poll() is not None)
        server.start()
        assert process.wait() == 0, log.read_text()
    assert "trying again" in log.read_text()
    assert "Traceback" not in log.read_text()
    record = runs()[0]
    assert vectors_in(database, "restarted") == vectors_of(open_run(record.id).embedding())

    def tasks():
        names = {run["name"] for run in api.post("/task_runs/filter").json()}
        return names >= {"extract", "evaluate", "gate", "fit", "publish"}

    wait_for(tasks)
    artifacts = {each["type"]: each["data"] for each in api.post("/artifacts/filter").json()}
    assert artifacts["progress"] == 100
    assert record.id in artifacts["markdown"]
    assert not files_holding(server.status().password, shared_home, tmp_path)


def test_a_scheduled_run_fires_and_publishes_and_sigterm_stops_everything(
    api, prefect, server, database, shared_home, tmp_path
):
    """Here the server is the user's own, as far as `serve` knows."""
    schedule = "[schedule]\ninterval_seconds = 3\n[gate]\nevaluate = false\n"
    Path("hetvec.toml").write_text(f'write = "scheduled"\n{schedule}{SETTINGS}')
    log = tmp_path / "log"
    theirs = {"PREFECT_API_URL": f"{prefect.url}/api", "PREFECT_API_AUTH_STRING": prefect.login}
    # As good as another user's folder, and it stops root too.
    Path("runner_storage").touch()
    with started("-m", "hetvec", "serve", log=log, TMPDIR=str(tmp_path), **theirs) as process:

        def recorded(wanted):
            assert process.poll() is None, log.read_text()
            return [record for record in runs() if wanted(record)]

        (first,) = wait_for(lambda: recorded(lambda record: record.name == "scheduled"))
        Path("hetvec.toml").write_text("wirte = 1")
        second = wait_for(lambda: recorded(lambda record: "wirte" in record.message))[-1]
        children = process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
    wait_for(lambda: gone(children), seconds=30)

    assert open_run(first.id).record.finished <= second.started
    assert publication(database, "scheduled").run == first.id
    assert vectors_in(database, "scheduled") == vectors_of(open_run(first.id).embedding())
    (deployment,) = api.post("/deployments/filter").json()
    assert deployment["paused"]
    states = [run["state"] for run in api.post("/flow_runs/filter").json()]
    assert "An earlier run covered this." in [state["message"] for state in states]
    assert not files_holding(server.status().password, shared_home, tmp_path)


def test_the_flow_in_a_users_script_takes_its_login_from_a_secret_block(
    api, prefect, server, database, monkeypatch
):
    status = server.status()
    script = """
import json, sys
from hetvec.flows.orchestration.flow import hetvec_flow
from prefect.blocks.system import Secret

Secret(value=json.load(sys.stdin)).save("graph-login")
hetvec_flow({"write": "year", "secret": "graph-login"})
"""
    monkeypatch.setenv("NEO4J_PASSWORD", "not the password")
    monkeypatch.setenv("PREFECT_API_URL", f"{prefect.url}/api")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", prefect.login)
    login = json.dumps({"uri": status.uri, "password": status.password})
    result = subprocess.run(
        [sys.executable, "-c", script], input=login, text=True, capture_output=True
    )
    # Only a flow that got in can know this. It is no passing fault, so it is not retried.
    assert "have a property 'year' that hetvec did not write" in result.stderr
    assert "Retry" not in result.stderr
    assert status.password not in result.stderr
    assert not files_holding(status.password, prefect.login_file.parents[1])
