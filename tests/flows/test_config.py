import re
from pathlib import Path

import pytest

import hetvec
from hetvec.connectors.database.load import load
from hetvec.errors import SettingsError
from hetvec.flows.config import Config, Gate, Schedule, read_config
from hetvec.flows.pipelines.jobs import plan
from hetvec.flows.store.runs import runs
from hetvec.graph.graph import Graph
from tests.graphs import clinic
from tests.servers import contents

MANUAL = Path(__file__).parents[2] / "docs" / "configuration.md"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "hetvec init"),
        ("write = ", "as TOML"),
        ("", "asks for nothing"),
        ('wirte = "v"', "Did you mean 'write'"),
        ('method = "metapath2vek"', "Did you mean 'metapath2vec'"),
        ('write = "v"\n[settings]\ndim = 0', "dim = 0"),
        ('write = "v"\ndevice = "gpu"', "Unknown device"),
        ('write = "v"\n[schedule]', "either interval_seconds or cron"),
        ('method = "metapath2vec"\ngraph = "absent"', "does not exist"),
        ('write = "v"\ngraph = "."\n[select]\nlabels = ["A"]', "chooses from a database"),
    ],
)
def test_a_bad_config_is_refused_before_anything_starts(text, message):
    if text is not None:
        Path("hetvec.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        hetvec.run()
    assert not runs()


@pytest.mark.parametrize(
    ("schedule", "message"), [("", r"no \[schedule\]"), ('[schedule]\ncron = "nightly"', "nightly")]
)
def test_serve_needs_a_valid_schedule(schedule, message):
    Path("hetvec.toml").write_text(f'method = "metapath2vec"\ngraph = "."\n{schedule}')
    with pytest.raises(SettingsError, match=message):
        hetvec.serve()


def test_a_graph_path_is_relative_to_the_config(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "a.toml").write_text('graph = "data"')
    assert read_config("team/a.toml").graph == tmp_path / "team" / "data"


def test_init_proposes_a_config_that_holds_with_its_proposals_switched_on(database):
    graph = clinic()
    odd = 'Sym"pt\\om\n# é'
    graph.nodes["Drug"].properties["embedding"] = graph.nodes["Drug"].ids
    nodes = {odd if label == "Symptom" else label: part for label, part in graph.nodes.items()}
    edges = {
        name._replace(target=odd) if name.target == "Symptom" else name: part
        for name, part in graph.edges.items()
    }
    load(Graph(nodes, edges), database)
    before = contents(database)

    config = hetvec.init()
    assert contents(database) == before
    assert config.write == "hetvec_embedding"
    with pytest.raises(SettingsError, match="already exists"):
        hetvec.init()

    text = Path("hetvec.toml").read_text("utf-8")
    Path("all.toml").write_text(
        re.sub(r'(?m)^# (?=\S+ = |".*" = |\[\[|\]|  ".*",$)', "", text), "utf-8"
    )
    proposed = read_config("all.toml")
    assert proposed.select.keys == dict.fromkeys(nodes, ("id",))
    assert proposed.roles and proposed.settings["metapaths"]
    assert len(plan(proposed)) == 2
    quick = proposed.settings | {"dim": 4, "walks_per_node": 1}
    assert odd in hetvec.embed(settings=quick, select=proposed.select).embedding.labels


def test_the_manual_names_every_key_and_its_examples_are_valid():
    manual = MANUAL.read_text("utf-8")
    for model in (Config, Gate, Schedule):
        assert not [
            name for name in model.model_fields if not re.search(rf"`\[*{name}\]*`", manual)
        ]
    for example in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        Path("hetvec.toml").write_text(example)
        assert plan(read_config())
