"""Python objects as a column: each is a tag byte and a payload.

Atoms (numbers, strings and None) and tuples of atoms are packed and unpacked in bulk, with no
per-object loop. A FLAT payload is a marshaled literal, and a PICKLED one may be any object.
"""

import io
import marshal
import pickle
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum
from functools import lru_cache
from itertools import chain, compress
from typing import Any

import numpy as np

from common.errors import Mrv1Error
from common.jobfiles.record_classes import find_class, registered_names
from common.jobfiles.type_descriptors import ATOMS, describe_object, to_literal
from common.jobfiles.type_descriptors import format_abbreviated as format_abbreviated
from common.jobfiles.typed_text import decode_text
from tasktracker.records.columns import arrays
from tasktracker.records.columns.arrays import ByteArray, Column
from tasktracker.records.columns.block import format_decimal
from tasktracker.records.columns.object_marshal import (
    MARSHAL_VERSION,
    marshal_items,
    unmarshal_items,
)

# The tags are control characters. Text rarely contains them, so a joined string can be split there.
NONE, INT, STR, BYTES, FLOAT, FLAT, PICKLED, ENUM = range(0x11, 0x19)

_NUMBERS = {INT: np.dtype(">i8"), FLOAT: np.dtype(">f8")}
_TAGGED_INT, _TAGGED_FLOAT = struct.Struct(">Bq"), struct.Struct(">Bd")
_PICKLING_ERRORS = (pickle.PicklingError, TypeError, AttributeError)
_FLAT_TAG = bytes([FLAT])
_SCALAR_TYPES = (str, bytes, bytearray, memoryview, int, float, np.bool_, np.integer, np.floating)
_TUPLE_TYPES = frozenset({tuple})
_MIN_BULK_COUNT = 32
"""Fewer objects than this are packed or unpacked faster one at a time."""
_FORMAT_BYTES = 64 << 10
"""The objects that this many bytes unpack to fit the CPU cache."""


def pack_object(item: Any) -> bytes:
    """Return the tag and payload of `item`. Raise Mrv1Error if it cannot be serialized."""
    item_type = type(item)
    if (is_shallow := _SHALLOW_CHECKS.get(item_type)) and is_shallow(item):
        return _FLAT_TAG + marshal.dumps(item, MARSHAL_VERSION)
    if item_type is str:
        return b"%c%b" % (STR, encode_text(item))
    if item_type is int and -(1 << 63) <= item < 1 << 63:
        return _TAGGED_INT.pack(INT, item)
    if item_type is float:
        return _TAGGED_FLOAT.pack(FLOAT, item)
    if item_type is bytes:
        return b"%c%b" % (BYTES, item)
    if item is None:
        return b"%c" % NONE
    if item_type in ATOMS:
        return _FLAT_TAG + marshal.dumps(item, MARSHAL_VERSION)
    if item_type not in _SHALLOW_CHECKS:  # These common types skip two slow checks.
        if isinstance(item, Enum):
            return _pack_enum(item)
        if is_scalar(item):
            return pack_object(to_builtin_types(item))
    return b"%c%b" % (PICKLED, _pickle_object(item))


def pack_literal(literal: Any) -> bytes:
    """Like `pack_object`, for built-in types. As in text, no two parts of it stay one object."""
    if type(literal) in ATOMS:
        return pack_object(literal)
    return _FLAT_TAG + marshal.dumps(literal, MARSHAL_VERSION)


def _is_shallow_list(items: Sequence[Any]) -> bool:
    """Return whether `items` are all atoms, or all tuples of atoms."""
    return ATOMS.issuperset(map(type, items)) or (
        _TUPLE_TYPES.issuperset(map(type, items))
        and ATOMS.issuperset(map(type, chain.from_iterable(items)))
    )


def _is_shallow_tuple(fields: tuple[Any, ...]) -> bool:
    """Return whether `fields` are atoms or shallow sequences, of which at most one is a list."""
    has_list = False
    for field in fields:
        if (field_type := type(field)) not in ATOMS:
            if field_type is list and not has_list:
                has_list = True
            elif field_type is not tuple:
                return False
            if not _is_shallow_list(field):
                return False
    return True


_SHALLOW_CHECKS: dict[type, Callable[[Any], bool]] = {
    list: _is_shallow_list,
    tuple: _is_shallow_tuple,
    dict: lambda item: ATOMS.issuperset(map(type, chain(item, item.values()))),
}
"""These accept objects that marshal, which is faster than pickle, reproduces exactly. It would
write a numpy array as bytes, and two references to one list as two lists."""


@lru_cache(maxsize=1024, typed=True)
def _pack_enum(member: Enum) -> bytes:
    return b"%c%b" % (ENUM, _pickle_object(member))


def is_scalar(item: object) -> bool:
    """Return whether `to_builtin_types` converts `item` to a str, bytes, bool, int or float."""
    # numpy derives timedelta64 from its integer type, but an int has no unit.
    return isinstance(item, _SCALAR_TYPES) and not isinstance(item, np.timedelta64)


class _RecordPickler(pickle.Pickler):
    """Refers by name to the classes that were shipped with the job, which may have no module."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type) and (name := registered_names.get(item)):
            return find_class, (name,)
        return NotImplemented


_types_with_local_classes: set[type] = set()
"""The types that pickle failed to serialize. Later objects go directly to _RecordPickler."""


def _pickle_object(item: object) -> bytes:
    try:
        if type(item) not in _types_with_local_classes:
            try:
                return pickle.dumps(item)
            except _PICKLING_ERRORS:
                _types_with_local_classes.add(type(item))
        try:
            _RecordPickler(file := io.BytesIO()).dump(item)
            return file.getvalue()
        except _PICKLING_ERRORS:
            # cloudpickle handles classes of the user's script that were not shipped.
            import cloudpickle

            return cloudpickle.dumps(item)  # type: ignore[no-any-return]
    except Exception as error:  # Includes StopIteration, which would end the caller's iteration.
        raise Mrv1Error(
            f"{describe_object(item)} cannot be a key or a value: {type(error).__name__}: {error}"
        ) from None


def _unpickle_object(payload: bytes) -> Any:
    try:
        return pickle.loads(payload)
    except Exception as error:  # Includes StopIteration, which would end the caller's iteration.
        raise Mrv1Error(
            f"Cannot unpickle a key or a value: {type(error).__name__}: {error}"
        ) from None


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8 with surrogateescape. Raise Mrv1Error for any other surrogate."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise Mrv1Error(
            f"{describe_object(text)} holds half a surrogate pair, so it is not text"
        ) from None


def to_builtin_types(item: Any) -> Any:
    """Recursively convert `item` to built-in types, such as a Counter to a dict or a date to a str.

    Raise Mrv1Error if it has no such equivalent.
    """
    return to_literal(item)[0]


def to_column(items: Sequence[Any]) -> Column:
    """Pack `items` into a column."""
    if _is_shallow_list(items):
        return pack_immutable(items)
    return from_strings(list(map(pack_object, items)))


def pack_immutable(items: Sequence[Any]) -> Column:
    """Like `to_column`, for `items` that are known to be atoms or tuples of atoms."""
    if len(items) < _MIN_BULK_COUNT:
        return from_strings(list(map(pack_object, items)))
    if type(items[0]) is str and (column := _pack_strings(items)):
        return column  # Only strings can be joined, so their types need no check.
    item_types = list(set(map(type, items)))
    if len(item_types) == 1:
        return _pack_one_type(items) or from_strings(list(map(pack_object, items)))
    type_indices = np.frombuffer(bytes(map(item_types.index, map(type, items))), np.uint8)
    columns = [
        pack_immutable(list(compress(items, (type_indices == index).tobytes())))
        for index in range(len(item_types))
    ]
    return interleave_columns(columns, type_indices)


def _pack_strings(texts: Sequence[str]) -> Column | None:
    # If this fails, packing each item either succeeds or names the invalid one.
    with suppress(TypeError, UnicodeEncodeError):
        data = (chr(STR) + chr(STR).join(texts)).encode(errors="surrogateescape")
        starts = np.flatnonzero(np.frombuffer(data, np.uint8) == STR)
        if len(starts) == len(texts):
            return arrays.from_offsets(data, np.append(starts, len(data)))
    return None


def _pack_one_type(items: Sequence[Any]) -> Column | None:
    if (item_type := type(items[0])) is int or item_type is float:
        with suppress(OverflowError):
            return from_numbers(np.fromiter(items, item_type, len(items)))
    elif item_type is tuple or item_type is bool:
        return marshal_items(items, FLAT)
    elif item_type is bytes:
        return add_tag(from_strings(items), BYTES)
    elif items[0] is None:
        return repeat_object(None, len(items))
    return None


def interleave_columns(columns: Sequence[Column], sources: np.ndarray[Any, Any]) -> Column:
    """Return a column whose row i is the next element of `columns[sources[i]]`."""
    rows = np.empty(len(sources), np.int32)
    rows[np.argsort(sources, kind="stable")] = np.arange(len(sources), dtype=np.int32)
    return arrays.take_rows(arrays.concatenate_columns(columns), rows)


def repeat_object(item: object, count: int) -> Column:
    """Return a column of `count` packed copies of `item`."""
    packed = pack_object(item)
    return arrays.from_offsets(packed * count, np.arange(count + 1, dtype=np.int32) * len(packed))


def from_strings(strings: Sequence[bytes]) -> Column:
    """Return a column of `strings`, without adding tags."""
    sizes = np.fromiter(map(len, strings), np.int64, len(strings))
    return arrays.from_offsets(b"".join(strings), arrays.compute_bounds(sizes))


def from_numbers(numbers: np.ndarray[Any, Any]) -> Column:
    """Pack `numbers` into a column with the tag INT or FLOAT."""
    tag = FLOAT if numbers.dtype.kind == "f" else INT
    rows = np.empty(len(numbers), _get_row_dtype(tag))
    rows["tag"], rows["number"] = tag, numbers
    return arrays.from_rows(rows)


def to_numbers(column: Column, tag: int) -> np.ndarray[Any, Any]:
    """Unpack a `column` whose elements all have `tag`, which is INT or FLOAT."""
    return arrays.get_bytes(column).view(_get_row_dtype(tag))["number"].astype(_NUMBERS[tag].type)


def _get_row_dtype(tag: int) -> np.dtype[Any]:
    return np.dtype([("tag", np.uint8), ("number", _NUMBERS[tag])])


def add_tag(payloads: Column, tag: int) -> Column:
    """Prefix each of `payloads` with `tag`."""
    return arrays.join_columns([bytes([tag]), payloads])


def get_payloads(column: Column) -> Column:
    """Return the elements of `column` without their tags."""
    data, bounds = arrays.unpack_column(column)
    return arrays.slice_buffer(data, bounds[:-1] + 1, bounds[1:])


def get_tags(column: Column) -> ByteArray:
    """Return the tag of each element of `column`."""
    data, bounds = arrays.unpack_column(column)
    return data.take(bounds[:-1])


def get_common_tag(column: Column) -> int | None:
    """Return the tag of all elements, or None if they differ or `column` is empty."""
    tags = get_tags(column)
    return int(tags[0]) if len(tags) and tags.min() == tags.max() else None


_UNPACKERS: dict[int, Callable[[bytes], Any]] = {
    NONE: lambda _: None,
    INT: lambda payload: int.from_bytes(payload, signed=True),
    STR: decode_text,
    BYTES: bytes,
    FLOAT: lambda payload: struct.unpack(">d", payload)[0],
    FLAT: marshal.loads,
    PICKLED: _unpickle_object,
    ENUM: lru_cache(maxsize=1024)(_unpickle_object),
}


def to_objects(column: Column) -> list[Any]:
    """Unpack `column` into Python objects."""
    tag = get_common_tag(column)
    if tag in _NUMBERS:
        return to_numbers(column, tag).tolist()  # type: ignore[no-any-return]
    if tag == STR:
        texts = str(arrays.get_bytes(column)[1:].data, errors="surrogateescape").split(chr(STR))
        if len(texts) == len(column):
            return texts
    if tag == FLAT:
        return unmarshal_items(column)
    if tag == NONE:
        return [None] * len(column)
    if tag is not None:
        return list(map(_UNPACKERS[tag], to_strings(get_payloads(column))))
    if len(column) < _MIN_BULK_COUNT:
        return [_UNPACKERS[packed[0]](packed[1:]) for packed in to_strings(column)]
    tags, items = get_tags(column), np.empty(len(column), object)
    for tag in np.flatnonzero(np.bincount(tags)).tolist():
        rows = np.flatnonzero(tags == tag)
        items[rows] = np.fromiter(to_objects(arrays.take_rows(column, rows)), object, len(rows))
    return items.tolist()


def to_strings(column: Column) -> list[bytes]:
    """Return the raw bytes of each element of `column`."""
    return column.to_pylist()  # type: ignore[return-value]  # A column has no nulls.


def to_text(column: Column) -> Column:
    """Return the output text of each object: a string itself, nothing for None, else its repr."""
    tag = get_common_tag(column)
    if tag in (STR, BYTES, NONE):
        return get_payloads(column)
    if tag == INT:
        return format_decimal(to_numbers(column, INT))
    with explain_text_errors():
        if tag in (FLOAT, FLAT):
            step = max(len(column) * _FORMAT_BYTES // len(arrays.get_bytes(column)), 1)
            chunks = (column[start : start + step] for start in range(0, len(column), step))
            return arrays.concatenate_columns([format_reprs(to_objects(part)) for part in chunks])
        return from_strings([format_literal(to_literal(item)[0]) for item in to_objects(column)])


def format_reprs(literals: Sequence[Any]) -> Column:
    """Return the repr of each of `literals`, of which there must be at least one."""
    data = "\n".join(map(repr, literals)).encode()
    line_feeds = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return arrays.slice_buffer(data, np.append(0, line_feeds + 1), np.append(line_feeds, len(data)))


@contextmanager
def explain_text_errors() -> Iterator[None]:
    """Convert the errors of `to_literal` and `format_literal` to Mrv1Error."""
    try:
        yield
    except RecursionError:
        raise Mrv1Error(
            "Cannot write a key or a value that contains itself or exceeds the recursion limit"
        ) from None
    except ValueError as error:  # An int with more digits than sys.get_int_max_str_digits().
        raise Mrv1Error(f"Cannot write a key or a value as text: {error}") from None


def format_literal(item: object) -> bytes:
    """Return the output text of `item`, which has only built-in types."""
    if isinstance(item, str):
        return encode_text(item)
    if isinstance(item, bytes):
        return item
    return b"" if item is None else repr(item).encode()
