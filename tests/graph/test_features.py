import datetime as dt
import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import issparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer

from hetvec.errors import InputError, SettingsError
from hetvec.graph.features.conventions import times
from hetvec.graph.features.encoder import FeatureEncoder, check_properties
from hetvec.graph.features.text import _word_counts
from hetvec.graph.graph import Graph, Key, Nodes

TEXTS = ["graph neural network", "Graph drawing", None, "neural neural coding", "drawing coding"]
MIXED = {
    "price": [1.0, 2.0, None, 1e12, float("nan")],
    "sold": [True, False, None, True, True],
    "colour": ["red", "red", "blue", "blue", "red"],
    "tags": [["a", "b"], ["a"], None, [], ["b", "c"]],
    "born": [dt.date(1990, 1, 1), dt.date(2000, 1, 1), None, dt.date(1, 1, 1), dt.date(2010, 1, 1)],
    "features": [[1.0, 100.0], [2.0, 300.0], None, [3.0], [3.0, None]],
    "text": TEXTS,
}


def items(**columns):
    size = len(next(iter(columns.values())))
    properties = {name: pa.array(values) for name, values in columns.items()}
    return Graph({"Item": Nodes(pa.array(map(str, range(size))), properties)}, {})


def dense(matrix):
    return matrix.toarray() if issparse(matrix) else matrix


def encode(graph, encoder=None, **options):
    encoder = encoder or FeatureEncoder.fit(graph, **options)
    return dense(encoder.matrix("Item", graph.nodes["Item"]))


def test_each_kind_of_column_gets_its_encoder_and_finite_values():
    graph = items(**MIXED)
    encoder = FeatureEncoder.fit(graph)
    assert {name: column.kind for name, column in encoder.columns["Item"].items()} == {
        "price": "number",
        "sold": "number",
        "born": "number",
        "colour": "category",
        "tags": "category",
        "features": "vector",
        "text": "text",
    }
    matrix = encode(graph, encoder)
    assert matrix.dtype == np.float32
    assert np.abs(matrix).max() < 10


def test_hashed_text_equals_plain_tfidf():
    expected = TfidfVectorizer(sublinear_tf=True, smooth_idf=False, min_df=2).fit_transform(
        [text or "" for text in TEXTS]
    )
    actual = encode(items(text=TEXTS))
    np.testing.assert_allclose(actual @ actual.T, (expected @ expected.T).toarray(), atol=1e-6)


def test_categories_are_one_hot_and_unseen_values_are_zero():
    encoder = FeatureEncoder.fit(items(colour=MIXED["colour"]))
    later = items(colour=["blue", "green", None, "red"])
    assert encode(later, encoder).tolist() == [[0, 1], [0, 0], [0, 0], [1, 0]]


def test_dense_lists_are_standardised_by_position():
    values = np.random.default_rng(0).normal([0, 5000], [0.01, 300], (200, 2))
    matrix = encode(items(features=values.tolist()))
    np.testing.assert_allclose(
        matrix, (values - values.mean(0)) / values.std(0) / 2**0.5, atol=1e-3
    )


@given(st.lists(st.none() | st.floats(-1e30, 1e30) | st.just(float("inf")), min_size=1))
def test_numbers_keep_their_order_and_flag_what_is_missing(values):
    matrix = encode(items(amount=pa.array(values, pa.float64())))
    known = np.array([value not in (None, float("inf")) for value in values])
    assert np.isfinite(matrix).all()
    if matrix.shape[1]:
        order = np.argsort(np.array(values)[known].astype(float))
        assert (np.diff(matrix[known, 0][order]) >= 0).all()
        assert (matrix[:, 1:].sum(axis=1) == ~known).all()


def test_answers_splits_times_and_keys_are_no_inputs_unless_asked_for():
    names = ["label", "labels", "split", "split_40", "year", "code", "size"]
    graph = items(**{name: [1, 2, 3, 4] for name in names})
    graph = Graph({"Item": replace(graph.nodes["Item"], key=Key(("code",), ("integer",)))}, {})
    assert list(FeatureEncoder.fit(graph).columns["Item"]) == ["size"]
    asked = FeatureEncoder.fit(graph, include=["Item.year"], exclude=["size"])
    assert list(asked.columns["Item"]) == ["year"]
    assert len(asked.skipped) == len(names) - 1
    with pytest.raises(SettingsError, match=r"Did you mean 'Item\.size'"):
        check_properties(graph, ["Item.sise"])


def test_a_restored_encoder_feeds_part_of_the_graph_in_the_same_space():
    graph = items(**MIXED)
    encoder = FeatureEncoder.fit(graph)
    values, arrays = encoder.state()
    restored = FeatureEncoder.restore(json.loads(json.dumps(values)), arrays)
    for keep in ([False, True, True, True, False], [False] * 5):
        part = graph.subgraph({"Item": np.array(keep)})
        np.testing.assert_array_equal(encode(part, restored), encode(graph, encoder)[keep])


def test_an_absent_property_is_missing_and_a_changed_type_is_refused():
    graph = items(**MIXED)
    encoder = FeatureEncoder.fit(graph)
    all_missing_but_colour = encode(graph, encoder)[2]
    np.testing.assert_array_equal(
        encode(items(colour=["blue"]), encoder)[0], all_missing_but_colour
    )
    with pytest.raises(InputError, match=r"Item\.price holds string"):
        encode(items(price=["cheap"]), encoder)


def test_times_are_numbers_or_years():
    stamps = pa.array([dt.datetime(2015, 7, 2, tzinfo=dt.UTC), None])
    np.testing.assert_allclose(times({"time": stamps}), [2015.5, np.nan], atol=0.01)
    np.testing.assert_array_equal(times({"year": pa.array([1999, None])}), [1999, np.nan])
    assert times({"time": pa.array(["noon"])}) is None


def test_a_sentence_model_knows_synonyms():
    pytest.importorskip("sentence_transformers")
    graph = items(text=["a heart attack", "myocardial infarction", "a red bicycle", None])
    try:
        vectors = encode(graph, text_model="sentence-transformers/all-MiniLM-L6-v2")
    except SettingsError as error:
        pytest.skip(str(error))
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert not vectors[3].any()


@given(st.lists(st.none() | st.text("aΣß İ_1,\t\u00a0"), min_size=1))
def test_words_are_counted_as_the_hasher_counts_whole_texts(texts):
    counts = _word_counts(pa.array(texts, pa.string()))
    hasher = HashingVectorizer(token_pattern=r"\w+", alternate_sign=False, norm=None)
    assert not (counts != hasher.transform([text or "" for text in texts])).nnz


def test_a_preview_chooses_as_a_fit_does_though_words_recur_only_late():
    graph = items(
        late=[f"w{min(row, 1100)}" for row in range(1200)],
        early=[f"w{row} x{row % 2}" for row in range(1200)],
        never=[f"w{row}" if row < 50 else None for row in range(1200)],
    )
    preview, whole = FeatureEncoder.preview(graph), FeatureEncoder.fit(graph)
    assert preview.skipped.keys() == whole.skipped.keys() == {"Item.never"}
