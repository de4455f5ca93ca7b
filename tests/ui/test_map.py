import numpy as np
import pytest
from sklearn.manifold import trustworthiness

from hetvec.graph.embedding import Embedding, unit_rows
from hetvec.ui.data import inferred
from hetvec.ui.data.atlas import Atlas
from hetvec.ui.data.colouring import colourable, groups
from hetvec.ui.data.layout import flatten
from tests.graphs import clinic


def test_the_map_keeps_neighbours_better_than_two_principal_components():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 32)).repeat(20, axis=0) + rng.normal(0, 0.5, (600, 32))
    vectors = unit_rows(vectors).astype(np.float32)
    components = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0][:, :2]
    assert trustworthiness(vectors, flatten(vectors)) > 0.98 > trustworthiness(vectors, components)


@pytest.mark.parametrize("shape", [(1, 4), (2, 1), (40, 3)])
def test_few_or_equal_vectors_get_finite_points(shape):
    points = flatten(unit_rows(np.ones(shape, np.float32)))
    assert points.shape == (shape[0], 2)
    assert np.isfinite(points).all()


def test_a_large_graph_is_sampled_and_any_node_has_a_place(monkeypatch):
    monkeypatch.setattr(inferred, "MAP_POINTS", 50)
    atlas = Atlas(clinic())
    rows = np.array([atlas.node(number).row for number in range(300)])
    planted = Embedding.of(atlas.graph, np.eye(4, dtype="f")[rows % 4], np.ones(300, bool))
    vectors = inferred.Vectors(atlas, planted, "run-0")
    sample = vectors.map(None)
    assert (len(sample.nodes), sample.total) == (50, 300)
    absent = next(x for x in map(atlas.node, range(300)) if x not in sample.nodes)
    distances = np.linalg.norm(sample.points - sample.place(vectors.of(absent)), axis=1)
    assert sample.nodes[distances.argmin()].row % 4 == absent.row % 4


def test_colours_follow_repeated_texts_and_bands_of_numbers():
    atlas = Atlas(clinic())
    nodes = [*map(atlas.node, range(120)), atlas.at("Drug", 0)]
    assert colourable(atlas, nodes) == ["label", "year"]
    by_class = groups(atlas, nodes, "label")
    assert (by_class["group 1"], by_class["(none)"]) == (list(range(1, 120, 4)), [120])
    years = atlas.graph.nodes["Disease"].properties["year"].to_numpy()
    *bands, _ = groups(atlas, nodes, "year").items()
    assert [name for name, _ in bands] == [f"up to {years[places].max()}" for _, places in bands]
    assert len(bands) == 5
