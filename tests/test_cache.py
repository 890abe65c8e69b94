import os
import pickle
import random
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import lz4.frame
import msgspec
import pytest
from running import IMPORT_PATH, ROOT, loop_listing, run

from sassperf import cache, digests
from sassperf.analysis import batch
from sassperf.readers import cubins
from sassperf.readers.tools import find_tools

WRITER = """
import itertools, sys
from sassperf.cache import current_cache
cache = current_cache()
for number in itertools.count():
    cache.put(bytes([number % 50]), bytes([number % 50]) * 100_000)
    if number == 100:
        print(cache.failure, flush=True)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv(cache.OFF)
    monkeypatch.setenv(cache.FOLDER, str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    Path("k.sass").write_text(loop_listing("FFMA R8, R4, R5, R8"))
    return tmp_path / "cache"


@pytest.fixture
def analysed(monkeypatch):
    """Runs `estimate`, and says whether it analysed a kernel."""
    kernels, real = [], batch.KernelAnalysis
    monkeypatch.setattr(batch, "KernelAnalysis", lambda *given: kernels.append(given) or real(*given))

    def analysed(*flags, file="k.sass"):
        kernels.clear()
        cache._cache_in.cache_clear()
        done = run("estimate", file, "--format", "json", *flags)
        analysed.done = done
        assert done.status == 0
        return bool(kernels)

    return analysed


def test_a_second_run_gives_the_same_without_the_work(folder, analysed):
    assert analysed()
    first = analysed.done
    assert not analysed()
    assert analysed.done == first
    Path("k.sass").rename("moved.sass")
    assert not analysed(file="moved.sass")
    assert analysed.done.document["kernels"][0]["input"] == "moved.sass"


def test_code_settings_tables_and_model_are_in_the_key(folder, analysed, monkeypatch):
    assert analysed()
    assert analysed("--warps", 8)
    assert analysed("--gpu", "h200")
    assert analysed("--view", "details")
    launches = [("--grid", 4), ("--grid", 8), ("--grid", 8, "--caches", "warm"), ("--grid", 4)]
    assert [analysed(*flags) for flags in launches] == [True, True, True, False]
    for product in ("h200", "h100-pcie"):
        Path("own.toml").write_text(f'format = 1\nextends = "{product}"')
        assert analysed("--tables", "own.toml")
    Path("k.sass").write_text(loop_listing("FFMA R8, R4, R6, R8"))
    assert analysed()
    monkeypatch.setattr(digests, "native_digest", lambda: "another build")
    assert analysed()


def test_no_cache_neither_writes_nor_reads(folder, analysed):
    assert analysed("--no-cache")
    assert not folder.exists()
    assert [analysed(), analysed("--no-cache"), analysed()] == [True, True, False]


@pytest.mark.skipif(not find_tools("nvdisasm"), reason="needs nvdisasm")
def test_a_cubin_is_disassembled_once(folder, analysed, monkeypatch):
    cubin = ROOT / "tests/readers/dialects/tile.cubin.gz"
    analysed(file=cubin)
    monkeypatch.setattr(cubins, "ToolRun", None)
    assert analysed("--warps", 8, file=cubin)


def test_a_folder_that_cannot_be_made_is_a_warning(folder, analysed):
    folder.write_text("a file")
    assert analysed()
    assert f"warning: the cache in {folder} is not used" in analysed.done.err


def test_a_damaged_cache_is_replaced(folder, analysed):
    folder.mkdir()
    (folder / "entries.db").write_bytes(b"no database" * 1000)
    assert [analysed(), analysed(), analysed()] == [True, True, False]


def test_the_size_is_bounded_and_the_newest_entries_stay(tmp_path):
    store, noise = cache.Cache(tmp_path, 1 << 20), random.Random(0)
    for number in range(200):
        store.put(bytes([number]), noise.randbytes(50_000))
    store._connections.popitem()[1].close()
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 1.1 * (1 << 20)
    assert (store.get(bytes([0])), len(store.get(bytes([199])))) == (None, 50_000)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_writers_that_run_at_once_and_are_killed_leave_whole_entries(folder):
    command = [sys.executable, "-c", WRITER]
    writers = [
        subprocess.Popen(command, cwd=IMPORT_PATH, stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    failures = [writer.stdout.readline() for writer in writers]
    for writer in writers:
        writer.send_signal(signal.SIGKILL)
        writer.communicate()
    assert failures == ["None\n"] * 2
    store = cache.current_cache()
    assert all(store.get(bytes([number])) == bytes([number]) * 100_000 for number in range(50))


class Planted:
    def __reduce__(self):
        return os.mkdir, ("ran",)


PLANTED = (
    pickle.dumps(Planted()),
    *map(msgspec.msgpack.encode, (["os:mkdir", "ran"], ["sassperf.cache:Path"])),
)


@pytest.mark.parametrize("value", [7, PLANTED[0], *map(lz4.frame.compress, PLANTED)], ids=range(5))
def test_a_planted_entry_is_not_run_but_replaced(folder, analysed, value):
    analysed()
    with sqlite3.connect(folder / "entries.db") as database:
        assert database.execute("UPDATE entries SET value = ?", [value]).rowcount
    assert [analysed(), analysed()] == [True, False]
    assert not Path("ran").exists()


def test_a_planted_link_is_not_written_through(folder, analysed):
    folder.mkdir()
    (folder / "entries.db").symlink_to("../outside")
    assert [analysed(), analysed()] == [True, False]
    assert not Path("outside").exists()


@pytest.mark.parametrize("launch", [(), ("--grid", 264)])
@pytest.mark.parametrize("verb", [("estimate",), ("lint",), ("check", "--max-cycles", 9)])
def test_every_kind_of_result_is_kept_as_it_was(folder, monkeypatch, verb, launch):
    command = *verb, ROOT / "tests/readers/dialects/cuobjdump.sass", *launch, "--format", "json", "--jobs", 1
    uncached = run(*command, "--no-cache")
    assert run(*command) == uncached
    monkeypatch.setattr(batch, "KernelAnalysis", None)
    assert run(*command) == uncached
