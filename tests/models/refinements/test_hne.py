import numpy as np
import pyarrow as pa
import pytest
import torch

from hetvec.errors import InputError
from hetvec.graph.embedding import unit_rows
from hetvec.models import registry
from hetvec.models.base import Compute, Embedder
from hetvec.models.refinements import content
from hetvec.models.refinements.hne import HneConfig
from hetvec.models.training.inputs import InputSpace
from hetvec.models.training.settings import ModelSettings
from tests.graphs import make_graph

WORDS = ["apple pear", "oak elm", "cod eel", "red blue"]


def gallery():
    """Images with vectors, captions with text and tags with nothing, linked in groups by row.

    The last four images have no edge, and the features of the first four.
    """
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(80), 3)
    pairs = np.column_stack([rows, rng.integers(10, size=len(rows)) * 4 + rows % 4])
    edges = {"Image.SHOWS.Caption": pairs, "Image.HAS.Tag": pairs}
    graph = make_graph({"Image": 84, "Caption": 40, "Tag": 40}, edges)
    pixels = np.eye(6)[np.arange(80) % 4] + rng.normal(0, 0.15, (80, 6))
    graph.nodes["Image"].properties["clip"] = pa.array(np.vstack([pixels, pixels[:4]]).tolist())
    graph.nodes["Caption"].properties["text"] = pa.array(WORDS * 10)
    return graph


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_content_alone_places_a_node_in_one_space_for_all_labels(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    graph = gallery()
    hne = registry.create("hne", Embedder, {"dim": 16, "epochs": 60}, Compute(device=device))
    live = hne.embed(graph.subgraph({"Image": np.arange(84) < 82}))
    images, captions, tags = (part.vectors for part in live.labels.values())
    np.testing.assert_allclose(images[80:], images[:2], atol=1e-5)
    np.testing.assert_allclose(captions[4:8], captions[:4], atol=1e-5)
    for others in (captions, tags):
        assert np.mean((images @ unit_rows(others).T).argmax(axis=1) % 4 == np.arange(82) % 4) > 0.9

    added = hne.extend(graph, live, np.isin(np.arange(graph.num_nodes), [82, 83]))
    np.testing.assert_allclose(added.labels["Image"].vectors, images[2:4], atol=1e-5)


def test_the_loss_is_log_2_where_products_equal_the_threshold():
    graph, config, compute = gallery(), HneConfig(dim=4, penalty=0), Compute(device="cpu")
    space = InputSpace.fit(graph, ModelSettings(structure_dim=0), compute)
    feed = content.content_feed(graph, space, config, compute)
    learner = content.PairLearner(content.ContentModel(feed, config), feed, config)
    loss = learner.prepare(np.arange(learner.examples), np.random.default_rng(0))
    with torch.no_grad():
        for projection in learner.model.projections:
            projection.zero_()
        learner.model.biases.fill_(np.arctanh(0.5))
        learner.model.maps.copy_(torch.eye(4))
        # Every vector is now (0.5, 0.5, 0.5, 0.5), so every product is 1.
        learner.thresholds.fill_(1)
        assert loss(0).item() == pytest.approx(np.log(2))
        learner.thresholds.fill_(-1)
        assert loss(0).item() == pytest.approx(np.logaddexp(0, [-2, 2]).mean())


def test_a_graph_without_content_is_refused():
    with pytest.raises(InputError, match="Use metapath2vec"):
        registry.create("hne", Embedder).embed(make_graph({"A": 2}, {"A.R.A": [(0, 1)]}))
