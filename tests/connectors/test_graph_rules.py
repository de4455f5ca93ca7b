"""The rules for types, keys and values, which need no server."""

from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetvec.connectors.database.columns import settle
from hetvec.connectors.database.key_choice import key_candidates
from hetvec.connectors.database.keys import encode_ids, key_values
from hetvec.connectors.database.labels import choose_types
from hetvec.connectors.database.values import Values
from hetvec.errors import InputError
from hetvec.graph.graph import Key

INTEGERS = st.integers(-(2**63), 2**63 - 1)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text() | st.sampled_from(["42", '"42"', "4.0", " 1", "NaN", "true", "[1]", "1e999"])
KEY_VALUES = {"string": TEXTS, "integer": INTEGERS, "float": FLOATS, "date": st.dates()}
KEY_VALUES["mixed"] = TEXTS | INTEGERS | FLOATS


@pytest.mark.parametrize("types", [*zip(KEY_VALUES), tuple(KEY_VALUES)])
@given(data=st.data())
def test_an_id_leads_back_to_its_key(types, data):
    key = Key(types, types)
    values = {name: data.draw(KEY_VALUES[name]) for name in types}
    ids = encode_ids(key, [Values.of([value]) for value in values.values()])
    assert key_values(key, ids) == [[value] for value in values.values()]


def test_a_value_of_another_type_is_another_key():
    assert encode_ids(Key(), [Values.of([42])]).to_pylist() == [None]
    with pytest.raises(InputError, match="does not fit"):
        key_values(Key(("id",), ("integer",)), ["x"])


def test_keys_are_tried_from_declared_to_merely_named():
    names = ["name", "customerID", "order_id", "id", "serial", "score", "shipName"]
    candidates = key_candidates("Order", names, [("serial",), ("absent",)])
    assert [name for (name,) in candidates] == ["serial", "id", "order_id", "customerID", "name"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"Person": 50, "Person Actor": 30, "Film": 9}, "Person Person Film"),
        ({"Person": 50, "Person Admin": 2}, "Person Person"),
        ({"P Actor": 30, "P Director": 9, "P Actor Director": 2, "Film": 9}, "P P P Film"),
        ({"Entity Drug": 9, "Entity Drug Approved": 5, "Entity Gene": 7}, "Drug Drug Gene"),
        ({"Entity Drug": 9, "Entity Gene": 7, "Entity": 1, "Chunk": 99}, "Drug Gene Entity Chunk"),
        ({"All Drug": 9, "All Gene": 7, "All Drug Gene": 1}, "Drug Gene Drug"),
        ({"Person Active": 8, "Person": 2, "Firm Active": 5}, "Person Person Firm"),
        ({"All Bio Drug": 5, "All Bio Gene": 5, "All Paper": 3}, "Drug Gene Paper"),
    ],
)
def test_the_type_is_the_commonest_label_that_is_no_umbrella(counts, expected):
    types = choose_types({frozenset(labels.split()): count for labels, count in counts.items()})
    assert list(types.values()) == expected.split()


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("x", ["1", "NULL", "", "-20"], [1, None, None, -20]),
        ("x", ["1", 2.5, "1e3", 4], [1.0, 2.5, 1000.0, 4.0]),
        ("x", [3, "NULL"], [3, None]),
        ("x", ["2020-01-02", date(2021, 1, 1)], [date(2020, 1, 2), date(2021, 1, 1)]),
        ("x", ["2020-01-02", "2020-13-45"], ["2020-01-02", "2020-13-45"]),
        ("x", ["007", "12"], ["007", "12"]),
        ("x", ["12345678901234567890"], ["12345678901234567890"]),
        ("x", ["NA", "NULL", "EU", ""], ["NA", None, "EU", ""]),
        ("supplierID", ["1", "2"], ["1", "2"]),
        ("x", [True, 2, [3]], ["true", "2", "[3]"]),
        ("x", ["a", ["b", "c"], []], [["a"], ["b", "c"], []]),
        ("x", [[0.1], [0.5, 1.0], [2]], [[0.1], [0.5, 1.0], [2.0]]),
    ],
)
def test_a_column_gets_one_type_however_it_is_chunked(name, stored, expected):
    whole = settle(name, Values.of(stored))
    assert repr(whole.to_pylist()) == repr(expected)
    assert settle(name, Values.joined([Values.of([value]) for value in stored])) == whole


def test_vectors_stored_with_32_bits_stay_so():
    assert settle("x", Values.of([[0.5, 2.0], None])).type == pa.list_(pa.float32())
