"""Tests of which files and directories are fsynced."""

import os
import shutil
import subprocess

import pytest

from common.config.configuration import Configuration
from common.config.properties.cluster import SECRET_FILE
from common.rpc.secret import Secret
from common.storage import LocalPath
from common.storage.durability import CACHED_BYTES, WRITEBACK_BYTES, WritebackFile, sync_tree
from jobtracker.cli.commands import fs
from jobtracker.cli.context import CommandContext


@pytest.fixture
def synced_inodes(monkeypatch):
    inodes = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: inodes.add(os.fstat(descriptor).st_ino))
    return inodes


def get_inodes(*paths):
    return {path.stat().st_ino for path in paths}


def test_sync_tree_skips_links_and_special_files(tmp_path, synced_inodes):
    (root := tmp_path / "root").mkdir()
    (root / "file").touch()
    (root / "link").symlink_to("missing")
    os.mkfifo(root / "fifo")
    sync_tree(root)
    assert get_inodes(root / "file", root, tmp_path) <= synced_inodes


def test_writeback_file_keeps_its_content(tmp_path):
    with WritebackFile(tmp_path / "file") as file:
        file.write(b"a" * WRITEBACK_BYTES)
        file.write(b"b")
    assert (tmp_path / "file").read_bytes() == b"a" * WRITEBACK_BYTES + b"b"


@pytest.mark.skipif(not shutil.which("fincore"), reason="needs fincore, from util-linux")
def test_a_large_writeback_file_leaves_the_page_cache(tmp_path):
    if b"tmpfs" in subprocess.check_output(["stat", "-f", "-c", "%T", tmp_path]):
        pytest.skip("a file in tmpfs exists only in the page cache")
    chunk_count = CACHED_BYTES // WRITEBACK_BYTES + 4
    with WritebackFile(path := tmp_path / "file") as file:
        for _ in range(chunk_count):
            os.fsync(file.fileno())  # A page is dropped only after it has been written.
            file.write(b"a" * WRITEBACK_BYTES)
    cached_bytes = int(subprocess.check_output(["fincore", "-bn", "-o", "RES", path]))
    assert cached_bytes <= CACHED_BYTES + WRITEBACK_BYTES
    assert path.read_bytes().count(b"a") == chunk_count * WRITEBACK_BYTES


def test_a_durable_replacement_syncs_its_directory(tmp_path, synced_inodes):
    LocalPath(tmp_path / "file").replace_bytes(b"data", durable=True)
    assert get_inodes(tmp_path / "file", tmp_path) <= synced_inodes


def test_a_new_secret_is_synced(tmp_path, synced_inodes):
    conf = Configuration({"hadoop.tmp.dir": tmp_path / "state"})
    Secret.read_or_create(conf)
    assert get_inodes(conf[SECRET_FILE], conf[SECRET_FILE].parent) <= synced_inodes


@pytest.mark.parametrize("command", ["-moveFromLocal", "-moveToLocal"])
def test_a_moved_tree_is_synced(tmp_path, synced_inodes, command):
    source, target = tmp_path / "source", tmp_path / "target"
    source.mkdir()
    (source / "file").write_text("data")
    assert fs.main([command, f"file:{source}", f"file:{target}"], CommandContext("mrv1", None)) == 0
    assert get_inodes(target / "file", target, tmp_path) <= synced_inodes
    assert not source.exists()
