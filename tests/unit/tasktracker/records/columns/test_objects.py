import math
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tasktracker.records.columns import objects
from tasktracker.records.columns.object_keys import PYTHON, build_terminated_sort_keys
from tasktracker.tasks.python.columns import from_array, to_array

NUMBERS = st.one_of(
    st.integers(-3, 3),
    st.integers(-3, 3).map(float),
    st.integers(2**53 - 2, 2**53 + 2),
    st.integers(-(2**1100), 2**1100),
    st.floats(allow_nan=False),
    st.booleans(),
)
TEXTS = st.text("\0\x13aé語", max_size=3)
ATOMS = [
    st.none(),
    NUMBERS,
    st.integers(),
    st.floats(allow_nan=False),
    TEXTS,
    st.binary(max_size=3),
]
PAIRS = [st.tuples(TEXTS, st.integers()), st.tuples(NUMBERS, st.tuples(st.binary(max_size=2)))]
KEYS = st.recursive(st.one_of(ATOMS), lambda inner: st.lists(inner, max_size=3).map(tuple))
VALUES = st.recursive(
    KEYS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5
)


def build_column_strategy(mixed):
    """Generate homogeneous and `mixed` columns, which take different code paths."""
    return st.one_of(st.lists(kind, min_size=1, max_size=8) for kind in (*ATOMS, *PAIRS, mixed))


def get_reference_sort_key(key):
    match key:
        case None:
            return (0,)
        case str():
            return 2, key
        case bytes():
            return 3, key
        case tuple():
            return 4, [*map(get_reference_sort_key, key)]
    return 1, key


@given(build_column_strategy(VALUES))
def test_objects_round_trip(items):
    column = objects.to_column(items)
    assert repr(objects.to_objects(column)) == repr(items)
    assert repr(objects.to_objects(column[1:])) == repr(items[1:])


@given(build_column_strategy(KEYS), build_column_strategy(KEYS))
def test_key_order_and_hash_do_not_depend_on_the_column(first_keys, second_keys):
    rows = []
    for keys in first_keys, second_keys:
        column = objects.to_column(keys)
        hashes = PYTHON.hash(column).tolist()
        rows += zip(
            map(get_reference_sort_key, keys),
            PYTHON.to_sort_keys(column).to_pylist(),
            hashes,
            strict=True,
        )
    for key, sort_key, code in rows:
        for other, other_sort_key, other_code in rows:
            assert (key < other) == (sort_key < other_sort_key)
            assert key != other or code == other_code


@pytest.mark.parametrize("number", [0, 7, -1, -5, 2**32 + 3, -(2**40), -(2**63)])
@pytest.mark.parametrize("other_keys", [[], [None], ["a"], [0.5], [2**70]])
@pytest.mark.parametrize("number_type", [int, float, Decimal])
def test_an_integer_hashes_as_a_long_writable_in_any_column(number, other_keys, number_type):
    column = objects.to_column([number_type(number), *other_keys])
    assert PYTHON.hash(column)[0] == number % 2**32


def test_nan_sorts_last_and_ties_with_itself():
    column = objects.to_column([math.inf, math.nan, -math.nan])
    highest, nan, other_nan = PYTHON.to_sort_keys(column).to_pylist()
    assert highest < nan == other_nan


MARKER = 0x16FDFBF9
"""The int that separates objects which are marshaled together."""
FIELDS = [st.integers(-(2**31) - 1, 2**31), st.floats(), st.text("\0aé한\udc80", max_size=3)]
FLAT_TUPLES = st.lists(st.sampled_from(FIELDS), min_size=1, max_size=3).flatmap(
    lambda fields: st.lists(st.tuples(*fields), min_size=1, max_size=4)
)


@given(build_column_strategy(VALUES) | FLAT_TUPLES)
@example([(MARKER, 1), (2, MARKER)])
@example([(1, 1.0), (True, "1"), 1, 1.0, True, "1", b"1", None])
def test_bulk_packing_gives_the_bytes_of_single_objects(items):
    items = items * 40
    column = objects.to_column(items)
    assert column.to_pylist() == list(map(objects.pack_object, items))
    assert repr(objects.to_objects(column[1:])) == repr(items[1:])


@given(FLAT_TUPLES)
@example([(-0.0, "a"), (2.0**53, ""), (0.5, "b")])
def test_sort_keys_of_packed_tuples_equal_those_of_the_objects(keys):
    expected = [build_terminated_sort_keys([key, None])[0].as_py() for key in keys]
    assert PYTHON.to_sort_keys(objects.to_column([(), *keys])[1:]).to_pylist() == expected


@given(FLAT_TUPLES.filter(lambda items: "\\udc80" not in repr(items)))
def test_tuples_convert_to_struct_arrays_and_back(items):
    column = objects.to_column(items)
    array = to_array(column, PYTHON)
    assert repr([tuple(row.values()) for row in array.to_pylist()]) == repr(items)
    assert from_array(array).equals(column)
    assert from_array(array[1:]).equals(column[1:])


def test_invalid_utf8_in_a_struct_array_becomes_surrogates():
    texts = pa.array([b"\x80", b"a"]).view(pa.string())
    array = pa.StructArray.from_arrays([texts], ["text"])
    assert objects.to_objects(from_array(array)) == [("\udc80",), ("a",)]


@pytest.mark.parametrize("container", [tuple, list])
def test_two_references_to_a_list_stay_one_list(container):
    (value,) = objects.to_objects(objects.to_column([container([[1]] * 2)]))
    assert value[0] is value[1]


@pytest.mark.parametrize("row_count, list_length", [(20_000, 2), (3, 20_000)])
def test_a_large_column_is_formatted_in_order(row_count, list_length):
    items = [(row / 7, [row] * list_length) for row in range(row_count)]
    assert objects.to_strings(objects.to_text(objects.to_column(items))) == [
        repr(item).encode() for item in items
    ]
