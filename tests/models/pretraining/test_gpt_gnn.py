from datetime import date

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hetvec.errors import InputError, SettingsError
from hetvec.graph.features.text import HashedText
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.pretraining.queue import AdaptiveQueue
from hetvec.models.pretraining.words import WordGenerator
from hetvec.models.training.contrast import linked, partner_losses
from hetvec.tasks import scope
from tests.graphs import make_graph
from tests.models.neural import described_clinic, method

PAIRS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12)
NODES = st.lists(st.integers(0, 5), min_size=1)


def test_the_edge_loss_is_cross_entropy_against_the_unlinked_rivals():
    torch.manual_seed(0)
    true, queries, rivals = (torch.randn(x, requires_grad=True) for x in (3, (2, 4), (3, 4)))
    excluded = np.array([[False, True, False], [True, True, True]])
    losses = partner_losses(true, torch.tensor([0, 0, 1]), queries, rivals, excluded)
    unlinked = rivals[[0, 2]] @ queries[0]
    expected = [-torch.cat([x[None], unlinked]).log_softmax(0)[0] for x in true[:2]]
    both = losses, torch.stack([*expected, torch.tensor(0)])
    torch.testing.assert_close(
        *((x, *torch.autograd.grad(x.square().sum(), [true, queries, rivals])) for x in both)
    )


@given(PAIRS, PAIRS, NODES, NODES)
def test_a_rival_is_ruled_out_by_its_own_relation_alone(own, other, queries, rivals):
    messages = MessageGraph.from_graph(make_graph({"A": 6}, {"A.R.A": other, "A.S.A": own}))
    expected = [[q == r or (q, r) in own or (r, q) in own for r in rivals] for q in queries]
    assert linked(messages, 3, np.array(queries), np.array(rivals)).tolist() == expected


def test_the_queue_drops_the_oldest_and_grows_with_training():
    queue = AdaptiveQueue(channels=2, size=4, dim=1)
    for nodes in ([1, 2, 3], [4, 5]):
        queue.push(1, torch.tensor(nodes), torch.tensor(nodes).float()[:, None].requires_grad_())
    nodes, vectors = queue.newest(1, done=1)
    assert nodes.tolist() == vectors.ravel().tolist() == [4, 5, 1, 2]
    assert not vectors.requires_grad
    assert queue.newest(1, done=0.5)[0].tolist() == [4, 5]
    assert not len(queue.newest(0, done=1)[0])


def test_word_sequences_keep_order_and_skip_rare_words():
    texts = pa.array(["red fox, RED hen", None, "rare hen fox", "red"])
    words = HashedText.fit(texts)
    red, fox, hen = (words.encode(pa.array([x])).indices[0] for x in ("red", "fox", "hen"))
    assert words.sequences(texts, 3).tolist() == [
        [red, fox, red],
        [-1] * 3,
        [hen, fox, -1],
        [red, -1, -1],
    ]


def test_the_word_generator_writes_from_the_vector_and_not_from_the_answer():
    torch.manual_seed(0)
    texts, rows = pa.array(["aa", "bb", "aa", "bb"]), np.arange(4)
    for vectors, best in ((torch.eye(8)[[0, 1, 0, 1]], 0), (torch.ones(4, 8), np.log(2))):
        writer = WordGenerator(texts, HashedText.fit(texts), 8)
        optimiser = torch.optim.Adam(writer.parameters(), 0.1)
        for _ in range(40):
            optimiser.zero_grad()
            (loss := writer(vectors, rows)).backward()
            optimiser.step()
        assert loss.item() == pytest.approx(best, abs=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        {"edge_weight": 0},
        {"attribute_weight": 0},
        {"edge_weight": 0, "generate_text": True},
        {"sampling": "always", "batch_size": 64, "epochs": 10},
    ],
    ids=str,
)
def test_each_loss_alone_separates_the_planted_groups(settings):
    embedding = method("gpt-gnn", **{"epochs": 40, **settings}).embed(described_clinic())
    losses, vectors = embedding.report["losses"], embedding.labels["Disease"].vectors
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2) + 1e9 * np.eye(120)
    assert np.mean(losses[-3:]) < 0.9 * losses[0]
    assert np.mean(distances.argmin(axis=1) % 4 == np.arange(120) % 4) > 0.9


def test_extending_by_inference_repeats_the_live_vectors():
    graph = described_clinic()
    objective = method("gpt-gnn", structure_dim=0)
    live, changed = objective.embed(graph), np.arange(graph.num_nodes) % 7 == 0
    table, found = objective.extend(graph, live, changed).on(graph)
    assert (found == changed).all()
    np.testing.assert_allclose(table[changed], live.on(graph)[0][changed], atol=1e-4)


def test_a_new_property_starts_the_embedding_afresh():
    graph, objective = described_clinic(), method("gpt-gnn", epochs=2)
    live = objective.embed(graph)
    assert objective.embed(graph, live).report["warm_start"]
    graph.nodes["Drug"].properties["price"] = pa.array(range(60))
    report = objective.embed(graph, live).report
    assert not report["warm_start"]
    assert "Drug.price" in report["features"]["used"]


def test_nothing_to_generate_is_refused():
    with pytest.raises(InputError, match="has none"):
        method("gpt-gnn").embed(make_graph({"A": 3}, {"A.R.A": []}))
    with pytest.raises(SettingsError, match="No node has attributes"):
        method("gpt-gnn", edge_weight=0).embed(make_graph({"A": 3}, {"A.R.A": [(0, 1)]}))


def test_a_scope_keeps_a_field_or_the_past_and_drops_whom_that_leaves_alone():
    edges = {
        "Author.WROTE.Paper": [(0, 0), (1, 1), (1, 2)],
        "Paper.IN.Venue": [(0, 0), (1, 1), (2, 1)],
    }
    graph = make_graph({"Author": 3, "Paper": 3, "Venue": 2}, edges)
    graph.nodes["Paper"].properties["year"] = pa.array([2010, None, 2009])

    def ids(part):
        return " ".join(x for nodes in part.nodes.values() for x in nodes.ids.to_pylist())

    assert ids(scope.in_fields(graph, ["Venue:venue0"], True)) == "author0 author2 paper0 venue0"
    rest = "author1 author2 paper1 paper2 venue1"
    assert ids(scope.in_fields(graph, ["venue0"], False)) == ids(scope.earlier(graph, 2010)) == rest


@pytest.mark.parametrize(
    ("times", "before"),
    [
        ([2013, 2014], date(2014, 1, 1)),
        ([2013, 2014], date(2014, 6, 1)),
        ([date(2015, 12, 31), date(2016, 1, 1)], 2016.0),
        ([date(2014, 5, 31), date(2014, 6, 1)], date(2014, 6, 1)),
    ],
)
def test_nothing_that_may_be_from_the_cut_on_is_left(times, before):
    graph = make_graph({"A": 2}, {})
    graph.nodes["A"].properties["time"] = pa.array(times)
    assert scope.earlier(graph, before).nodes["A"].ids.to_pylist() == ["a0"]
