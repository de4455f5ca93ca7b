import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hetvec
from hetvec.cli.app import app
from hetvec.errors import HetvecError
from hetvec.flows.pretraining import encoder_folder
from hetvec.models.training.stored import encoders
from tests.models.neural import SMALL, described_clinic


def test_the_commands_store_an_encoder_and_fine_tune_it():
    graph = described_clinic()
    hetvec.write_graph(graph, "clinic")
    for command in (
        "pretrain gpt-gnn --encoder hgt --name early --before 2015 --set dim=16 --set epochs=10",
        "train --classify Disease.label --pretrained early --set epochs=15 --out classes.parquet",
    ):
        result = CliRunner().invoke(app, f"{command} --graph clinic", catch_exceptions=False)
        assert result.exit_code == 0, result.output
    predicted = pq.read_table("classes.parquet")["prediction"].to_numpy()
    assert (predicted == graph.nodes["Disease"].properties["label"].to_numpy(False)).mean() > 0.9
    trained, stored = hetvec.runs()
    late = (graph.nodes["Disease"].properties["year"].to_numpy() >= 2015).sum()
    assert stored.counts["pretrained_on"]["nodes"] <= graph.num_nodes - late
    assert trained.reports["fit"]["pretraining"]["objective"] == "gpt-gnn"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "../up"}, "letters and digits"),
        ({"encoder": "hgtt"}, "Did you mean 'hgt'"),
        ({"objective": "metapath2vec"}, "is no objective"),
        ({"before": "1900"}, "No edge is left"),
        ({"before": "1900-01-01"}, "No edge is left"),
        ({"within": "nowhere"}, "nowhere"),
        ({"settings": {"heads": 7}}, "multiple of heads"),
        ({"settings": {"exclude": "txet"}}, "Unknown property"),
    ],
    ids=str,
)
def test_a_refused_request_leaves_the_stored_encoder_alone(options, message):
    graph = described_clinic(diseases=24)
    hetvec.pretrain(graph=graph, name="kept", settings={**SMALL, "epochs": 1})
    before = (encoder_folder("kept") / "encoder.safetensors").read_bytes()
    with pytest.raises(HetvecError, match=message):
        hetvec.pretrain(graph=graph, **{"name": "kept", **options})
    assert encoders() == ["kept"]
    assert (encoder_folder("kept") / "encoder.safetensors").read_bytes() == before


def test_an_unknown_encoder_says_how_to_make_one():
    with pytest.raises(HetvecError, match="hetvec pretrain"):
        hetvec.train(graph=described_clinic(), link="TREATS", pretrained="absent")
