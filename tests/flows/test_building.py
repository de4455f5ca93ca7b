import pyarrow.csv
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.errors import SettingsError
from hetvec.graph.graph import Relation
from hetvec.graph.hashing import fingerprint
from tests.flows.pipelines import no_workers, run_once  # noqa: F401
from tests.graphs import clinic
from tests.servers import contents

QUICK = {"steps": 20, "hashes": 24, "neighbours": 4}
SIMILAR = Relation("Disease", "PREDICTED_SIMILAR", "Disease")


def test_a_folder_holds_the_scored_edges_and_their_split_whatever_the_next_seed():
    built = hetvec.build(graph=clinic(), classify="Disease.label", settings=QUICK, folder="g")
    graph = hetvec.read_graph("g")
    assert graph.edges.keys() == {*clinic().edges, SIMILAR}

    alone = hetvec.Graph({"Disease": graph.nodes["Disease"]}, {SIMILAR: graph.edges[SIMILAR]})
    again = hetvec.train("label-propagation", alone, classify="Disease.label", seed=7)
    assert again.record.scores[0] == built.record.scores[0]
    assert built.record.scores[0].value > 0.8


@pytest.mark.usefixtures("no_workers")
def test_edges_are_written_published_and_removed(database):
    hetvec.load(clinic(), database)
    before, recorded = contents(database), fingerprint(hetvec.extract(database))
    options = ["--classify=Disease.label", "--write=SIMILAR", "--out=edges.csv"]
    options += [f"--set={name}={value}" for name, value in QUICK.items()]
    CliRunner().invoke(app, ["build", *options], catch_exceptions=False)

    def published():
        query = "MATCH (a)-[r:PREDICTED_SIMILAR]->(b) RETURN a.id, b.id, r.score"
        return {(source, target): score for source, target, score in database.read(query)}

    rows = pyarrow.csv.read_csv("edges.csv").to_pylist()
    first = published()
    assert first == pytest.approx({(x["source"], x["target"]): x["score"] for x in rows})
    assert len(first) == 4 * 120
    assert fingerprint(hetvec.extract(database)) == recorded

    entry = {"classify": "Disease.label", "write": "SIMILAR", "settings": QUICK | {"neighbours": 2}}
    record = run_once(settings={}, builds=[entry])
    assert (record.command, record.status, len(published())) == ("build", "complete", 2 * 120)
    hetvec.rollback()
    assert published() == first
    hetvec.unpublish()
    assert contents(database) == before


def test_a_method_that_builds_no_graph_is_refused():
    with pytest.raises(SettingsError, match="Choose one of: grale"):
        hetvec.build("propagation", clinic(), classify="Disease.label")
