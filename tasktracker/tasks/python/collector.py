"""Calls a per-record function, and packs the pairs that it yields into blocks."""

import threading
from collections import UserString
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import cache
from itertools import chain
from types import GeneratorType
from typing import Any

import numpy as np

from common.errors import Mrv1Error
from tasktracker.records.columns import objects
from tasktracker.records.columns.arrays import Column
from tasktracker.records.columns.block import BLOCK_BYTES, Block, Blocks
from tasktracker.records.columns.object_keys import PYTHON
from tasktracker.records.columns.objects import format_abbreviated, pack_object
from tasktracker.tasks.python.loading import explain_user_errors
from tasktracker.tasks.python.user_stage import Call, UserStage
from tasktracker.tasks.task import StageType

_CAPACITY = 4096
"""The number of records that are buffered before packing. Their objects fit the CPU cache."""
_INITIAL_CAPACITY = 16
_SMALL_INT = 256
"""CPython caches the integers up to this, so counting down from it allocates nothing."""
_UNSIZED_TYPES = frozenset({int, float, bool, type(None)})
_NON_PAIR_TYPES = (str, bytes, bytearray, memoryview, UserString, Mapping, Set)
"""These can be unpacked if their length is 2, but not into a key and a value."""
_UNSET: Any = object()
_REPORT_INTERVAL_S = 0.05


@cache
def _is_non_pair_type(item_type: type) -> bool:
    return issubclass(item_type, _NON_PAIR_TYPES)


@contextmanager
def _run_report_timer() -> Iterator[set[bool]]:
    """Yield a set that a thread fills at intervals. Testing it is cheaper than reading a clock."""
    is_due, is_stopped = {True}, threading.Event()

    def set_periodically() -> None:
        while not is_stopped.wait(_REPORT_INTERVAL_S):
            is_due.add(True)

    threading.Thread(target=set_periodically, daemon=True).start()
    try:
        yield is_due
    finally:
        is_stopped.set()


class _ObjectBuffer:
    """The keys or the values of the records that have not been packed into a block yet."""

    def __init__(self) -> None:
        self.objects: list[Any] = []
        """Those that are small and immutable, and so can be packed later in bulk."""
        self._packed: list[bytes] = []
        self._object_counts: list[int] = []
        """The number of `objects` that precede each of `_packed`."""
        self._packed_bytes = 0
        self.is_full = False

    def __len__(self) -> int:
        return len(self.objects) + len(self._packed)

    def pack(self, item: object, countdown: int) -> int:
        """Add a packed copy of `item`. Return `countdown`, or 1 if the buffer is now full."""
        self._object_counts.append(len(self.objects))
        self._packed.append(packed := pack_object(item))
        self._packed_bytes += len(packed)
        if self._packed_bytes < BLOCK_BYTES:
            return countdown
        self.is_full = True
        return 1

    def drain(self) -> Column:
        """Empty the buffer into a column."""
        if not self._packed:
            column = objects.pack_immutable(self.objects)
        elif not self.objects:
            column = objects.from_strings(self._packed)
        else:
            is_packed = np.zeros(len(self), np.bool_)
            is_packed[np.arange(len(self._packed)) + self._object_counts] = True
            columns = objects.pack_immutable(self.objects), objects.from_strings(self._packed)
            column = objects.interleave_columns(columns, is_packed)
        for buffer in self.objects, self._packed, self._object_counts:
            buffer.clear()
        self._packed_bytes, self.is_full = 0, False
        return column


class OutputCollector:
    """Executes the calls of `stage`, and collects their output."""

    def __init__(self, stage: UserStage) -> None:
        self._stage = stage
        self._keys, self._values = _ObjectBuffer(), _ObjectBuffer()

    def run(self, calls: Iterator[Call]) -> Blocks:  # noqa: C901
        """Execute `calls` and pack their output into blocks.

        This loop runs for every record, so it calls no function of ours for a *small* object: a
        number, None, a str of up to 256 characters, or a tuple of up to 8 of those.
        """
        stage, key_buffer, value_buffer = self._stage, self._keys, self._values
        keys, values = key_buffer.objects, value_buffer.objects
        # Local variables are read faster than global ones.
        get_type, str_type, tuple_type, unsized_types = type, str, tuple, _UNSIZED_TYPES
        calls = stage.task.track_calls(stage.stage_type, calls)
        function = input_key = input_value = None
        # While every record of a block has the value `constant`, as when counting, none is stored.
        constant = _UNSET
        capacity = countdown = _INITIAL_CAPACITY
        with (
            _run_report_timer() as is_report_due,
            explain_user_errors(
                lambda: self._format_error_heading(function, input_key, input_value)
            ),
        ):
            for function, input_key, input_value in chain(calls, stage.iter_teardown_calls()):
                result = function(input_key, input_value)
                for pair in result if type(result) is GeneratorType else self._to_pairs(result):
                    if get_type(pair) is not tuple_type and _is_non_pair_type(pair.__class__):
                        raise self._create_pair_error(pair)
                    try:
                        key, value = pair
                    except TypeError, ValueError:
                        raise self._create_pair_error(pair) from None

                    if value is not constant:
                        if constant is not _UNSET:
                            values += [constant] * len(key_buffer)
                            constant = _UNSET
                        if get_type(value) is tuple_type and len(value) <= 8:
                            for field in value:
                                if (
                                    len(field) > 256
                                    if get_type(field) is str_type
                                    else get_type(field) not in unsized_types
                                ):
                                    countdown = value_buffer.pack(value, countdown)
                                    break
                            else:
                                values.append(value)
                        elif get_type(value) in unsized_types or (
                            get_type(value) is str_type and len(value) <= 256
                        ):
                            values.append(value)
                        else:
                            countdown = value_buffer.pack(value, countdown)

                    if (
                        len(key) <= 256
                        if get_type(key) is str_type
                        else get_type(key) in unsized_types
                    ):
                        keys.append(key)
                    elif get_type(key) is tuple_type and len(key) <= 8:
                        for field in key:
                            if (
                                len(field) > 256
                                if get_type(field) is str_type
                                else get_type(field) not in unsized_types
                            ):
                                countdown = key_buffer.pack(key, countdown)
                                break
                        else:
                            keys.append(key)
                    else:
                        countdown = key_buffer.pack(key, countdown)

                    if not (countdown := countdown - 1):
                        if (
                            len(key_buffer) >= capacity
                            or key_buffer.is_full
                            or value_buffer.is_full
                        ):
                            next_constant = values[-1] if values else constant
                            yield self._pack(constant)
                            constant, capacity = next_constant, min(4 * capacity, _CAPACITY)
                        countdown = min(capacity, _SMALL_INT)
                if is_report_due:
                    is_report_due.clear()
                    stage.task.report_activity()
        if len(key_buffer):
            yield self._pack(constant)

    def _pack(self, constant: object) -> Block:
        keys = self._keys.drain()
        values = (
            self._values.drain()
            if constant is _UNSET
            else objects.repeat_object(constant, len(keys))
        )
        self._stage.task.report_activity()
        return Block(keys, values, PYTHON, PYTHON)

    def _to_pairs(self, result: Any) -> Iterable[Any]:
        """Return the (key, value) pairs in `result`, the return value of a non-generator."""
        if isinstance(result, tuple) and len(result) == 2:
            if not all(isinstance(element, tuple) and len(element) == 2 for element in result):
                return [result]
            raise Mrv1Error(
                f"{self._stage.title} returned {format_abbreviated(result)}, "
                "which may be one record or two. Yield each record, or return a list."
            )
        if isinstance(result, Mapping):
            return result.items()
        if isinstance(result, (str, bytes, bytearray)) or not (
            result is None or isinstance(result, Iterable)
        ):
            raise self._create_pair_error(result)
        return () if result is None else result

    def _create_pair_error(self, result: object) -> Mrv1Error:
        title = self._stage.title
        return Mrv1Error(
            f"{title} returned {format_abbreviated(result)}. It must yield (key, value) pairs."
        )

    def _format_error_heading(self, function: object, key: object, value: object) -> str:
        if function is not self._stage.function:
            return f"{self._stage.title} failed in its teardown"
        if self._stage.stage_type is StageType.MAP:
            return f"{self._stage.title} failed on the record {format_abbreviated((key, value))}"
        return f"{self._stage.title} failed on the key {format_abbreviated(key)}"
