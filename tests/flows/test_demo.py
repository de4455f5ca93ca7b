import numpy as np
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.connectors.database.credentials import find_credentials
from hetvec.connectors.datasets.demo import demo_graph
from hetvec.errors import InputError
from hetvec.flows.pipelines import demo
from hetvec.graph.graph import Relation
from tests.flows.pipelines import no_workers  # noqa: F401
from tests.servers import contents


@pytest.fixture
def small_demo(database, monkeypatch):
    """The demo on the tests' server, with only the diseases that have a drug and their links."""
    graph = demo_graph()
    keep = {label: np.zeros(len(nodes), bool) for label, nodes in graph.nodes.items()}
    keep["Disease"][graph.edges[Relation("Drug", "TREATS", "Disease")].target] = True
    for (source, _, target), edges in graph.edges.items():
        if source == "Disease" != target:
            keep[target][edges.target[keep[source][edges.source]]] = True
        if target == "Disease" != source:
            keep[source][edges.source[keep[target][edges.target]]] = True
    monkeypatch.setattr(demo, "demo_graph", lambda: graph.subgraph(keep))
    monkeypatch.setattr(demo, "managed_credentials", find_credentials)
    return database


@pytest.mark.usefixtures("no_workers")
def test_the_demo_runs_the_whole_chain_and_then_reuses_it(small_demo):
    result = CliRunner().invoke(app, ["demo", "--no-ui"], catch_exceptions=False)
    assert "Metformin" in result.output.partition("Drugs most related")[2]
    assert "model-labelled" in result.output
    assert small_demo.read("MATCH ()-[r:PREDICTED_TREATS]->() RETURN count(r)")[0][0] > 0
    assert [(run.method, run.status) for run in hetvec.runs()] == [
        (method, "complete") for method in ("paths", "hgt", "gpt-gnn", "metapath2vec")
    ]
    assert {record.status for record in hetvec.demo().records} == {"skipped"}


def test_the_demo_does_not_mix_with_other_data(small_demo):
    small_demo.write("CREATE (:Disease {id: 'my own'})")
    before = contents(small_demo)
    with pytest.raises(InputError, match="not the demo's"):
        hetvec.demo()
    assert contents(small_demo) == before
