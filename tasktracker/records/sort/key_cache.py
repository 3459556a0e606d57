"""Replaces repeated keys with integer codes, a block at a time.

Each key is zero-padded to a row of 64-bit words and looked up in two slots of a hash table. That
takes a few passes of numpy, and half the time of Arrow's dictionary encoding. A key that misses
becomes a new entry, so a collision can repeat an entry but never confuses two keys.
"""

import numpy as np
from numpy.typing import NDArray

from tasktracker.records.columns import arrays
from tasktracker.records.columns.arrays import BoolArray, Column, ColumnBuffer, IntArray, Spans

type _Rows = NDArray[np.uint64]

MAX_KEY_BYTES = 63
"""A row's last byte holds the key's length, and a row has at most eight words."""
_SLOT_BITS = 20
_EXPECTED_KEY_BYTES = 2 << 20
_MULTIPLIERS = np.array([pow(0x9E3779B97F4A7C15, n, 1 << 64) for n in range(1, 9)], np.uint64)


class KeyCache:
    """Assigns entry numbers to keys. A key of more than about `key_bytes` always misses."""

    def __init__(self, key_bytes: int) -> None:
        self._row_bytes = max(1 << key_bytes.bit_length(), 8)
        self._keys = ColumnBuffer(_EXPECTED_KEY_BYTES)
        self._slots = np.zeros(1 << _SLOT_BITS, np.int32)
        # No key's row is all zeros, so an empty table has no hit.
        self._entries: _Rows = np.zeros((1, self._row_bytes // 8), np.uint64)
        # Row n keeps the first n bytes.
        masks = np.tri(self._row_bytes + 1, self._row_bytes, -1, np.uint8) * np.uint8(255)
        self._masks = masks.view(np.uint64)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def size(self) -> int:
        """The memory of the entries in bytes, with room to grow or to be sorted."""
        return 2 * (self._keys.size + self._row_bytes * len(self))

    def get_keys(self) -> Column:
        """Return the key of each entry."""
        return self._keys.get_column()

    def encode(self, keys: Spans) -> IntArray:
        """Return the entry number of each of `keys`, which must be ordered and disjoint."""
        rows = self._read_rows(keys)
        slots, is_too_long = _compute_slots(rows), keys.sizes >= self._row_bytes
        codes, misses = self._probe(rows, slots, is_too_long)
        # The first key keeps its slot, as it is probably the more frequent. Others use the next.
        rows, slots = rows.take(misses, axis=0), slots.take(misses) ^ (codes.take(misses) != 0)
        codes[misses], still_missing = self._probe(rows, slots, is_too_long.take(misses))
        misses = misses.take(still_missing)
        codes[misses], is_new = self._insert(
            rows.take(still_missing, axis=0), slots.take(still_missing), is_too_long.take(misses)
        )
        new_indices = misses.compress(is_new)
        starts = keys.starts.take(new_indices)
        ends = starts + keys.sizes.take(new_indices)
        self._keys.append(arrays.slice_buffer(keys.data, starts, ends))
        return codes

    def _probe(
        self, rows: _Rows, slots: IntArray, is_too_long: BoolArray
    ) -> tuple[IntArray, IntArray]:
        """Return the entry number in each of `slots`, and the indices of the `rows` that miss."""
        # The indices are in range. This mode is only faster than the default one.
        codes = self._slots.take(slots, mode="wrap")
        is_miss = _find_unequal(self._entries.take(codes, axis=0, mode="wrap"), rows) | is_too_long
        return codes, np.flatnonzero(is_miss)

    def _insert(
        self, rows: _Rows, slots: IntArray, is_too_long: BoolArray
    ) -> tuple[IntArray, BoolArray]:
        """Return the entry number of each of `rows`, and flags for those that became entries."""
        # One row wins each slot, and the rows that equal it share its entry.
        self._slots[slots] = np.arange(len(rows))
        winners = self._slots.take(slots)
        is_new = _find_unequal(rows.take(winners, axis=0), rows) | is_too_long
        is_new[winners] = True
        new_codes = np.cumsum(is_new) + (len(self) - 1)
        self._slots[slots] = winner_codes = new_codes.take(winners)
        self._append_entries(rows.compress(is_new, axis=0))
        return np.where(is_new, new_codes, winner_codes), is_new

    def _read_rows(self, keys: Spans) -> _Rows:
        data = np.concatenate([keys.data, np.zeros(self._row_bytes, np.uint8)])
        padded = arrays.view_windows(data, self._row_bytes)[keys.starts]
        rows = padded.view(np.uint64).reshape(len(padded), -1)
        sizes = np.minimum(keys.sizes, self._row_bytes)
        rows &= self._masks.take(sizes, axis=0)
        rows.view(np.uint8)[:, -1] = sizes + 1
        return rows

    def _append_entries(self, rows: _Rows) -> None:
        start, end = len(self), len(self) + len(rows)
        if end > len(self._entries):
            entries = np.empty((2 * end, rows.shape[1]), np.uint64)
            entries[:start] = self._entries[:start]
            self._entries = entries
        self._entries[start:end] = rows


def _compute_slots(rows: _Rows) -> IntArray:
    hashes = rows[:, 0] * _MULTIPLIERS[0]
    for column in range(1, rows.shape[1]):
        hashes += rows[:, column] * _MULTIPLIERS[column]
    hashes >>= np.uint64(64 - _SLOT_BITS)
    return hashes.view(np.int64)


def _find_unequal(left: _Rows, right: _Rows) -> BoolArray:
    """Flag the rows that differ. A row's flags are tested as one integer, as `any` is slow."""
    flags: BoolArray = (left != right).view(f"u{left.shape[1]}")[:, 0] != 0
    return flags
