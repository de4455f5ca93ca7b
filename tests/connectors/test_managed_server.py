import hashlib
import json
import os
import socket
import stat
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import psutil
import pytest

from hetvec.connectors.database.connection import connect
from hetvec.connectors.database.extract import extract
from hetvec.connectors.server.jars import fetch_jars
from hetvec.connectors.server.managed import ManagedServer, _has_ended
from hetvec.errors import DatabaseError, InputError, SettingsError
from tests.servers import QUICK_JAVA

DB = [sys.executable, "-m", "hetvec", "db"]


def test_a_life_of_two_starts_at_once_a_crash_and_a_taken_port(tmp_path, monkeypatch):
    monkeypatch.setenv("HETVEC_HOME", str(tmp_path / "a höme"))
    monkeypatch.setenv("HETVEC_NEO4J_MEMORY", "512m")
    server = ManagedServer(java_options=QUICK_JAVA)
    assert not server.status().running
    try:
        starts = [subprocess.Popen([*DB, "start", "--json"], stdout=subprocess.PIPE) for _ in "ab"]
        first, second = (json.loads(start.communicate()[0]) for start in starts)
        assert first == second and first["running"] and len(first["password"]) == 32
        assert stat.S_IMODE((server.folder / "server.json").stat().st_mode) == 0o600
        assert stat.S_IMODE(server.folder.stat().st_mode) == 0o700
        with connect() as database:
            database.write("CREATE (:Kept)")

        psutil.Process(first["pid"]).kill()
        assert _has_ended(first["pid"], 60) and not server.status().running
        port = int(first["uri"].rpartition(":")[2])
        with socket.create_server(("127.0.0.1", port)), connect(server.credentials()) as database:
            assert database.address != first["uri"]
            assert database.read("MATCH (n:Kept) RETURN count(n)")[0][0] == 1
    finally:
        stopped = subprocess.run([*DB, "stop", "--json"], capture_output=True, check=True)
    assert json.loads(stopped.stdout)["running"] is False


def test_the_only_socket_is_on_loopback_and_reports_are_off(each_server, each_database):
    status = each_server.status()
    process = psutil.Process(status.pid)
    sockets = [each for each in process.net_connections() if not each.raddr]
    [host] = [ip_address(each.laddr.ip) for each in sockets]
    assert (getattr(host, "ipv4_mapped", None) or host).is_loopback
    assert status.password not in " ".join(process.cmdline())
    settings = each_database.read(
        "SHOW SETTINGS YIELD name, value WHERE name =~ '.*(usage_report|fleet_.*)[.]enabled'"
    )
    assert {value for _, value in settings} == {"false"}


def test_reading_does_not_create_a_server():
    with pytest.raises(InputError, match="No database is set"):
        extract()
    assert not ManagedServer().folder.exists()


def test_a_stale_pid_is_not_taken_for_the_server(tmp_path):
    state = {"release": "5.26.30", "password": "x", "port": 1, "pid": os.getpid(), "format": 1}
    (tmp_path / "server.json").write_text(json.dumps(state))
    assert not ManagedServer(tmp_path).stop().running


def test_data_without_its_password_file_is_left_alone(tmp_path):
    (tmp_path / "data" / "databases").mkdir(parents=True)
    with pytest.raises(DatabaseError, match=r"server\.json"):
        ManagedServer(tmp_path).start()


def test_a_mistyped_memory_size_is_named(monkeypatch):
    monkeypatch.setenv("HETVEC_NEO4J_MEMORY", "lots")
    with pytest.raises(SettingsError, match="HETVEC_NEO4J_MEMORY"):
        ManagedServer()


def test_a_damaged_download_is_never_kept_or_trusted(tmp_path, monkeypatch):
    (served := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    sums = {"a.jar": hashlib.sha256(b"whole").hexdigest()}
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        monkeypatch.setenv("HETVEC_MAVEN_URL", f"http://127.0.0.1:{mirror.server_port}")
        monkeypatch.setenv("HETVEC_CACHE", str(tmp_path / "cache"))
        (served / "a.jar").write_bytes(b"who")
        with pytest.raises(DatabaseError, match="could not be downloaded"):
            fetch_jars(sums, "")
        assert list((tmp_path / "cache" / "jars").iterdir()) == []

        (served / "a.jar").write_bytes(b"whole")
        (tmp_path / "cache" / "jars" / "a.jar").write_bytes(b"w")
        assert [jar.read_bytes() for jar in fetch_jars(sums, "")] == [b"whole"]
        mirror.shutdown()
