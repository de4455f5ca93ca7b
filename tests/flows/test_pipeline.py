"""The pipeline on graph folders, with no database and no Prefect."""

import shutil
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from hetvec.errors import InputError, RunError
from hetvec.flows.resources import claimed_gpu
from hetvec.flows.store.runs import HeldError, open_run, runs
from hetvec.flows.vectors import fitting
from hetvec.graph.embedding import most_similar
from hetvec.graph.folder import write_graph
from hetvec.graph.graph import Edges
from hetvec.home import home
from hetvec.models.walks.base import WalkEmbedder
from tests.flows.pipelines import QUICK, UNTRAINED, no_workers, rewired, run_once  # noqa: F401
from tests.graphs import clinic, make_graph

pytestmark = pytest.mark.usefixtures("no_workers")
GRAPH = clinic(diseases=400, groups=20)


def run_on(graph, **keys):
    write_graph(graph, "graph")
    return run_once(graph="graph", **keys)


def purity(record, group_of=lambda rows: rows % 20):
    """How many of a disease's nearest diseases are in its planted group."""
    vectors = open_run(record.id).embedding().on(GRAPH)[0][GRAPH.span("Disease")]
    rows = np.arange(len(vectors))
    return np.mean(group_of(most_similar(vectors, vectors, 10, rows)[0]) == group_of(rows)[:, None])


def test_only_a_change_of_content_or_config_trains_again():
    first = run_on(GRAPH)
    assert first.status == "complete"
    assert first.scores[0].value > 2 * first.scores[0].baseline
    assert list(first.timings) == ["extract", "evaluate", "fit"]
    assert first.devices == {"evaluate": "cpu", "fit": "cpu"}

    backwards = {name: Edges(e.source[::-1], e.target[::-1]) for name, e in GRAPH.edges.items()}
    spelt_out = {**QUICK, "epochs": 1}
    assert run_on(replace(GRAPH, edges=backwards), settings=spelt_out).status == "skipped"

    changed = run_on(rewired(GRAPH, 0.01))
    assert (changed.status, changed.counts["edges"]) == ("complete", first.counts["edges"])
    assert changed.reports["stability"]["start"] == "warm"
    assert changed.reports["stability"]["neighbours_kept"] >= 8
    assert purity(changed) > purity(first) - 0.02
    assert run_once(graph="graph", seed=1).status == "complete"


def test_vectors_follow_a_large_change():
    run_on(GRAPH)
    order = np.random.default_rng(0).permutation(400).astype(np.int32)
    edges = {
        name: Edges(
            order[old.source] if name.source == "Disease" else old.source,
            order[old.target] if name.target == "Disease" else old.target,
        )
        for name, old in GRAPH.edges.items()
    }
    record = run_on(replace(GRAPH, edges=edges))
    assert purity(record, lambda rows: np.argsort(order)[rows] % 20) > 0.9


def test_scrambled_edges_are_held_although_no_fit_could_do_better_on_them():
    run_on(GRAPH)
    rng = np.random.default_rng(0)
    edges = {name: Edges(e.source, rng.permutation(e.target)) for name, e in GRAPH.edges.items()}
    with pytest.raises(HeldError, match="may be scrambled"):
        run_on(replace(GRAPH, edges=edges))


def test_an_evaluation_fit_sees_no_held_out_edge_and_no_earlier_fit(monkeypatch):
    run_on(GRAPH)
    calls, embed = [], WalkEmbedder.embed

    def watched(self, graph, start=None):
        calls.append((graph.num_edges < GRAPH.num_edges, start is not None))
        return embed(self, graph, start)

    monkeypatch.setattr(WalkEmbedder, "embed", watched)
    run_on(rewired(GRAPH, 0.01))
    assert calls == [(True, False), (False, True)]


def test_a_merged_nodes_other_members_do_not_give_a_held_out_edge_away():
    noise = np.random.default_rng(0).integers(300, size=(4000, 2))
    twins = np.add(noise[:2000], [300, 0])
    graph = make_graph({"A": 600, "B": 300}, {"A.TO.B": np.concatenate([noise, twins])})
    graph.nodes["A"].properties["thing"] = pa.array([f"t{row % 300}" for row in range(600)])
    score = run_on(graph, merge={"A": "thing"}, settings={**QUICK, "dim": 64}).scores[0]
    assert score.count > 60
    assert score.value < 0.06  # Chance is 0.02.


def test_a_worse_run_is_held_until_it_is_forced_and_then_sets_the_standard(monkeypatch):
    good = run_on(GRAPH)
    with pytest.raises(HeldError, match=f"where run {good.id} scores"):
        run_once(graph="graph", settings=UNTRAINED)
    assert runs()[0].status == "held"

    # Trying again draws no new lots.
    with monkeypatch.context() as patch, pytest.raises(HeldError):
        patch.setattr(fitting, "evaluate_vectors", None)
        run_once(graph="graph", settings=UNTRAINED)

    assert run_once(graph="graph", settings=UNTRAINED, force=True).previous == good.id
    assert run_once(graph="graph", settings=UNTRAINED, seed=1).status == "complete"


def test_a_run_must_match_the_best_recent_one_too():
    good = run_on(GRAPH)
    run_once(graph="graph", settings=UNTRAINED, gate={"evaluate": False})
    with pytest.raises(HeldError, match=f"where run {good.id} scores"):
        run_once(graph="graph", settings=UNTRAINED, seed=1)


def test_a_graph_that_lost_much_is_held_before_any_training():
    run_on(GRAPH)
    half = GRAPH.subgraph({"Disease": np.arange(400) < 200})
    with pytest.raises(HeldError, match=r"lost [45]\d% of its edges"):
        run_on(half)
    assert list(runs()[0].timings) == ["extract"]
    assert run_once(graph="graph", gate={"max_loss": 0.9, "evaluate": False}).status == "complete"


def test_a_tiny_graph_needs_no_test_set():
    def tiny(*more):
        return make_graph({"A": 3, "B": 2}, {"A.TO.B": [(0, 0), (1, 0), (1, 1), *more]})

    assert run_on(tiny()).counts["vectors"] == 4
    record = run_on(tiny((2, 1)))
    assert (record.status, record.scores, record.counts["vectors"]) == ("complete", [], 5)


def test_a_graph_without_edges_is_refused():
    with pytest.raises(InputError):
        run_on(make_graph({"A": 3}, {}))
    assert runs()[0].status == "failed"


def test_a_method_without_a_start_is_rotated_onto_the_live_run(monkeypatch):
    monkeypatch.setattr(WalkEmbedder, "warm_starts", False)
    records = [run_on(GRAPH, seed=seed, gate={"evaluate": False}) for seed in (0, 1)]
    before, after = (open_run(record.id).embedding().on(GRAPH)[0] for record in records)
    assert records[1].reports["stability"]["start"] == "rotated"
    # Unrelated vectors lie 1.41 lengths apart.
    assert np.linalg.norm(after - before) < np.linalg.norm(before)


def test_deterministic_runs_give_identical_bytes(monkeypatch):
    monkeypatch.setenv("HETVEC_THREADS", "2")
    contents = []
    for keys in ({"deterministic": True}, {"settings": {**QUICK, "deterministic": True}}):
        record = run_on(GRAPH, gate={"evaluate": False}, **keys)
        contents.append(open_run(record.id).embedding().on(GRAPH)[0].tobytes())
        shutil.rmtree(home())
    assert contents[0] == contents[1]


def test_a_damaged_live_run_is_replaced():
    first = run_on(GRAPH)
    for name in ("embedding", "evaluation"):
        (open_run(first.id).folder / name / "vectors-0.npy").write_bytes(b"")
    record = run_once(graph="graph")
    assert (record.status, record.reports["stability"]["start"]) == ("complete", "fresh")
    assert "damaged" in record.reports["stability"]["note"]


def test_a_job_too_big_for_memory_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr("hetvec.flows.resources.available_memory", lambda: 10**7)
    with pytest.raises(RunError, match=r"need about 0\.05 GB.*`dim` \(now 4096\)"):
        run_on(GRAPH, settings={"dim": 4096})
    assert not runs()[0].timings.keys() - {"extract"}


def test_concurrent_fits_spread_over_the_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("HETVEC_CACHE", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with ExitStack() as held:
        with claimed_gpu([0]):
            assert [held.enter_context(claimed_gpu(range(3))) for _ in range(4)] == [1, 2, 0, 1]
        # In this process's numbering the card 0, which has a seat free again, is number 1.
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
        assert held.enter_context(claimed_gpu(range(2))) == 1
