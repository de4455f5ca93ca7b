import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.ui.data.search import SearchIndex
from tests.ui.ward import ATLAS


def found(query, favoured=()):
    return [ATLAS.node(hit.node) for hit in ATLAS.search.find(query, 5, favoured)]


def index_of(texts):
    return SearchIndex(pa.array(texts), np.arange(len(texts)), np.zeros(len(texts)))


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("INFLUENZA", "Influenza"),
        ("influ", "Influenza"),
        ("infulenza", "Influenza"),
        ("hidroxycloroquine", "Hydroxychloroquine"),
        ("grippe", "Influenza"),
        ("covid19", "COVID-19"),
        ("sjogren", "Sjögren's syndrome"),
        ("diabetis type 2", "Type 2 diabetes"),
        ("type 2 diabetes mellitus", "Type 2 diabetes"),
        ("dr:1", "Metformin"),
        ("cough", "Cough"),
    ],
)
def test_the_meant_node_comes_first(query, name):
    assert found(query)[0].name == name


@pytest.mark.parametrize("query", ["", "   ", "?!", "zebra", "fever zebra giraffe"])
def test_an_empty_or_hopeless_search_finds_nothing(query):
    assert found(query) == []


@pytest.mark.parametrize("label", ["Disease", "Symptom"])
def test_namesakes_are_both_found_with_the_favoured_label_first(label):
    first, second = found("infection", [ATLAS.graph.span(label)])
    assert first.label == label != second.label


def test_punctuation_and_order_tell_ids_apart():
    texts = ["2-1", "1.2", "1-2", "C++", "C#"]
    index = index_of(texts)
    assert [index.find(text, 1)[0].text for text in texts] == texts


def test_a_word_is_found_inside_text_without_spaces():
    assert index_of(["高血圧", "2型糖尿病"]).find("糖尿", 5) == [(1, "2型糖尿病")]


@given(st.lists(st.text(), max_size=5), st.text(max_size=12))
def test_a_name_finds_itself_among_any_others(others, tail):
    name = f"x{tail}"
    assert index_of([*others, name]).find(name, 1)[0].text.casefold() == name.casefold()
