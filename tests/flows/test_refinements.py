"""Methods that need a special graph, or keep more than one vector, through the whole flow."""

import pytest

import hetvec
from hetvec.connectors.database.load import load
from tests.flows.pipelines import no_workers, run_once, vectors_in, vectors_of  # noqa: F401
from tests.graphs import clinic
from tests.models.needs import SETTINGS, with_every_property

NAMES = ["bine", "harp", "hne", "monet", "multiplex", "splitter", "watch-your-step"]


@pytest.mark.usefixtures("no_workers")
@pytest.mark.parametrize("name", NAMES)
def test_a_run_is_scored_published_and_refreshed(name, database):
    graph = with_every_property(clinic())
    load(graph.subgraph({"Disease": graph.nodes["Disease"].properties["year"].to_numpy() < 2019}))
    settings = {"dim": 16, **SETTINGS.get(name, {})}

    record = run_once(method=name, settings=settings, write="embedding")
    published = vectors_in(database)
    assert record.scores and published == vectors_of(hetvec.open_run(record.id).embedding())

    load(graph)
    hetvec.refresh()
    refreshed = vectors_in(database)
    assert refreshed.items() > published.items()
    assert set(graph.nodes["Disease"].ids.to_pylist()) <= refreshed.keys()
