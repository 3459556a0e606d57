"""Flushes local files and directories to stable storage."""

import errno
import io
import os
import stat
import sys
from collections import deque
from collections.abc import Buffer, Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

WRITEBACK_BYTES = 8 << 20
CACHED_BYTES = 64 << 20
_SYNC_THREAD_COUNT = 32
_SYNC_FILE_RANGE_WRITE = 2
_UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOTSUP, errno.EROFS)


class WritebackFile(io.FileIO):
    """A new file that starts its write-back every WRITEBACK_BYTES, so a later fsync is short.

    Only its first CACHED_BYTES stay in the page cache. A large output then reuses its own pages,
    and does not evict the map output that is still to be read.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(os.fspath(path), "w")
        self._dirty_bytes = 0

    def write(self, data: Buffer, /) -> int:
        byte_count = super().write(data)
        self._dirty_bytes += byte_count
        if self._dirty_bytes >= WRITEBACK_BYTES:
            self._dirty_bytes = 0
            _start_descriptor_writeback(self.fileno())
            if sys.platform == "linux":
                os.posix_fadvise(self.fileno(), CACHED_BYTES, 0, os.POSIX_FADV_DONTNEED)
        return byte_count


def start_writeback(path: Path) -> None:
    """Start writing the dirty pages of `path` to disk, without waiting for them. Linux only."""
    _call_with_descriptor(path, _start_descriptor_writeback)


def sync_path(path: Path) -> None:
    """Fsync a regular file or a directory's entries. Links and special files have no data."""
    _call_with_descriptor(path, os.fsync)


def sync_paths(paths: Iterable[Path], on_synced: Callable[[], None] = lambda: None) -> None:
    """Fsync `paths`, calling `on_synced` in the caller's thread after each.

    Concurrent calls share journal commits and disk cache flushes, which dominate for small files.
    """
    # concurrent.futures is not used, because importing it takes longer than syncing a small job.
    import queue
    import threading

    pending_paths = deque(paths)
    results: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def sync_pending_paths() -> None:
        with suppress(IndexError):
            while True:
                results.put(_try_sync_path(pending_paths.popleft()))

    path_count = len(pending_paths)
    try:
        for _ in range(_SYNC_THREAD_COUNT):
            if pending_paths:
                threading.Thread(target=sync_pending_paths).start()
        for _ in range(path_count):
            if error := results.get():
                raise error
            on_synced()
    finally:
        pending_paths.clear()


def _try_sync_path(path: Path) -> Exception | None:
    try:
        sync_path(path)
    except Exception as error:
        return error
    return None


def list_ancestors(path: Path) -> list[Path]:
    """Return the directories above `path` in its file system, any of which may be unsynced."""
    parent = path.parent.resolve()
    device = parent.stat().st_dev
    return [ancestor for ancestor in (parent, *parent.parents) if ancestor.stat().st_dev == device]


def sync_tree(root: Path) -> None:
    """Fsync the file or directory `root`, everything below it, and its ancestors."""
    sync_paths([*root.rglob("*"), root, *list_ancestors(root)])


def _call_with_descriptor(path: Path, operation: Callable[[int], None]) -> None:
    if stat.S_IFMT(path.lstat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
        return
    with suppress(PermissionError):  # A path without read permission cannot be opened for fsync.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            operation(descriptor)
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:
                error.filename = str(path)
                raise
        finally:
            os.close(descriptor)


def _start_descriptor_writeback(descriptor: int) -> None:
    if sys.platform == "linux":
        # The result is ignored: the later fsync reports any write error.
        _load_sync_file_range()(descriptor, 0, 0, _SYNC_FILE_RANGE_WRITE)


@cache
def _load_sync_file_range() -> Callable[[int, int, int, int], int]:
    import ctypes

    function = ctypes.CDLL(None).sync_file_range
    function.argtypes = ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint
    return function
