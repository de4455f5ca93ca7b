"""Headless Chromium, and a dashboard process for it to visit."""

import csv
import os
import shutil
import socket
import sys
import time
from contextlib import contextmanager

import psutil
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP = {"width": 1366, "height": 800}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield browser
        browser.close()


@contextmanager
def dashboard(folder, **environment):
    """Run `hetvec ui` in a folder, and yield its process and address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "hetvec", "ui", "--port", str(port)]
    with psutil.Popen(command, cwd=folder, env={**os.environ, **environment}) as process:
        try:
            while not _listens(port):
                assert process.poll() is None, "the dashboard did not start"
                time.sleep(0.1)
            yield process, f"http://127.0.0.1:{port}/"
        finally:
            process.terminate()


def title(page):
    return page.get_by_role("heading", level=1)


def near(page):
    return page.get_by_role("region", name="Near, but not linked")


def download(page, name):
    with page.expect_download() as started:
        page.locator(f"[class*='st-key-export-{name}'] button").first.click()
    with started.value.path().open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
