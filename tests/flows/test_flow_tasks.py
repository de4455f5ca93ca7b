"""Pre-training and tasks as parts of a pipeline."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import hetvec
from hetvec.connectors.database.load import load
from hetvec.errors import InputError, SettingsError
from hetvec.flows.config import Config, read_config
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.store.runs import HeldError, runs
from tests.flows.pipelines import QUICK, no_workers  # noqa: F401
from tests.graphs import clinic

pytestmark = pytest.mark.usefixtures("no_workers")
GRAPH = clinic(diseases=300, groups=10)
CHAIN = """
graph = "graph"

[[pretrain]]
name = "base"
settings = { dim = 16, epochs = 2 }

[[tasks]]
classify = "Disease.label"
pretrained = "base"
settings = { epochs = 30 }

[[tasks]]
classify = "Disease.label"
"""


def statuses(config, **options):
    return [record.status for record in Pipeline(config, **options).run()]


def test_each_model_is_trained_again_only_when_its_own_inputs_change():
    hetvec.write_graph(GRAPH, "graph")
    Path("hetvec.toml").write_text(CHAIN)
    assert statuses(read_config()) == ["complete"] * 3
    assert [record.method for record in runs()] == ["propagation", "hgt", "gpt-gnn"]
    assert statuses(read_config()) == ["skipped"] * 3

    Path("hetvec.toml").write_text(CHAIN.replace("epochs = 2", "epochs = 3"))
    assert statuses(read_config()) == ["complete", "complete", "skipped"]


def test_a_task_that_cannot_beat_its_baseline_is_held_and_the_others_go_on():
    diseases = GRAPH.nodes["Disease"]
    noise = pa.array(np.random.default_rng(0).choice(["x", "y"], len(diseases)))
    diseases = replace(diseases, properties={**diseases.properties, "noise": noise})
    hetvec.write_graph(replace(GRAPH, nodes={**GRAPH.nodes, "Disease": diseases}), "graph")
    tasks = [{"classify": "Disease.noise"}, {"classify": "Disease.label"}]
    with pytest.raises(HeldError, match=r"Disease\.noise: .* majority baseline"):
        statuses(Config(graph="graph", tasks=tasks))
    assert [record.status for record in runs()] == ["complete", "held"]


def test_a_task_that_fell_behind_the_live_run_is_held():
    config = Config(graph="graph", tasks=[{"classify": "Disease.label"}])
    hetvec.write_graph(GRAPH, "graph")
    statuses(config)
    diseases, rng = GRAPH.nodes["Disease"], np.random.default_rng(0)
    labels = np.array(diseases.properties["label"])
    blurred = pa.array(np.where(rng.random(300) < 0.4, rng.permutation(labels), labels))
    diseases = replace(diseases, properties={**diseases.properties, "label": blurred})
    hetvec.write_graph(replace(GRAPH, nodes={**GRAPH.nodes, "Disease": diseases}), "graph")
    with pytest.raises(HeldError, match=f"where run {runs()[0].id} scores"):
        statuses(config)


@pytest.mark.parametrize(
    ("tasks", "error", "message"),
    [
        ([{"link": "TREETS"}], InputError, "TREATS"),
        ([{"link": "TREATS", "pretrained": "absent"}], InputError, "Unknown stored encoder"),
        ([{"link": "TREATS", "write": "T"}] * 2, SettingsError, "twice"),
    ],
)
def test_a_bad_task_is_refused_before_the_vectors_are_trained(tasks, error, message):
    hetvec.write_graph(GRAPH, "graph")
    with pytest.raises(error, match=message):
        statuses(Config(graph="graph", method="metapath2vec", tasks=tasks))
    assert not any("evaluate" in record.timings for record in runs())


def test_published_predictions_are_no_change_and_can_be_rolled_back(database):
    load(GRAPH, database)

    def config(top_k):
        tasks = [
            {"link": "TREATS", "write": "TREATS", "top_k": top_k},
            {"classify": "Disease.label", "write": "label"},
        ]
        return Config(write="embedding", settings=QUICK, gate={"evaluate": False}, tasks=tasks)

    def links():
        return database.read("MATCH ()-[r:PREDICTED_TREATS]->() RETURN count(r)")[0][0]

    assert statuses(config(2)) == ["complete"] * 3
    assert links() == 2 * 300
    assert statuses(config(1)) == ["skipped", "complete", "skipped"]
    assert links() == 300
    hetvec.rollback("PREDICTED_TREATS")
    assert links() == 2 * 300
    assert len(hetvec.unpublish()) == 3
