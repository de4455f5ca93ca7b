"""The README and the walkthrough, followed to the letter on a real database."""

import pyarrow.csv
import pytest

from hetvec.connectors.database.load import load
from hetvec.flows.store.runs import runs
from tests.connectors.test_neo4j_examples import hetvec, run_script
from tests.docs.pages import ROOT, blocks, commands
from tests.flows.pipelines import no_workers  # noqa: F401
from tests.graphs import clinic
from tests.servers import contents

# Each of these stays in the foreground or is slow to start, and has a test of its own.
ELSEWHERE = {"demo", "ui", "serve"}


def follow(page, database, skipped=ELSEWHERE):
    """Run a page's snippets in order. Returns what each command printed, and each query's rows."""
    printed, rows = {}, []
    for language, text in blocks(ROOT / page):
        if language == "cypher":
            rows.append(database.read(text))
        elif language == "python":
            exec(text, {})
        for arguments in commands(text) if language == "sh" else ():
            if arguments[0] not in skipped:
                printed[arguments[0]] = hetvec(*arguments)
    return printed, rows


def test_the_readme(database):
    load(clinic(), database)
    printed, _ = follow("README.md", database, ELSEWHERE | {"run"})
    assert database.read(printed["embed"].split("\n\n")[1])
    assert pyarrow.csv.read_csv("new_links.csv").num_rows == 1200
    assert database.read("MATCH (n:Drug) RETURN DISTINCT size(n.embedding)")[0][0] == 64


@pytest.mark.usefixtures("no_workers")
def test_the_walkthrough(database, server, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    run_script("northwind", database, server)
    before = contents(database)

    printed, [similar] = follow("docs/walkthrough.md", database)

    assert len(similar) == 10
    assert all(name in printed["similar"] for name, _ in similar)
    assert [run.status for run in runs()][:2] == ["skipped", "complete"]
    assert contents(database) == before
