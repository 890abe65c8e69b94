"""Keeps disassembly and results between runs. docs/configuration.md says where, and how to turn it off."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from sassperf.errors import UsageError

if TYPE_CHECKING:
    import sqlite3

OFF = "SASSPERF_NO_CACHE"
FOLDER = "SASSPERF_CACHE_DIR"
MEGABYTES = "SASSPERF_CACHE_MB"

_DEFAULT_MEGABYTES = 1024
# One entry may not push out most of the others.
_LARGEST_SHARE = 4
_LOCK_SECONDS = 10
_DATABASE = "entries.db"
# The times have a table of their own, so that a read does not write the value again.
_SCHEMA = """
    PRAGMA trusted_schema = OFF;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time INTEGER);
    CREATE INDEX IF NOT EXISTS uses_by_time ON uses (time);
"""
_USE = "REPLACE INTO uses VALUES (?, ?)"
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


class Cache:
    """Bytes by key. CI restores caches across branches, so nothing in one is ever run or unpickled.

    Nothing that goes wrong here fails a run: the cache is set aside, and `failure` says why.
    """

    def __init__(self, folder: Path, size: int) -> None:
        self.folder = folder
        self.failure: str | None = None
        self._size = size
        self._connections: dict[tuple[int, int], sqlite3.Connection] = {}

    def get(self, key: bytes) -> bytes | None:
        import lz4.frame

        if self.failure is None:
            with self._guard(), self._open() as database:
                if row := database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchone():
                    database.execute(_USE, [key, time.time_ns()])
                    # An entry that fails its checksum is worked out again and replaced.
                    with suppress(RuntimeError, TypeError, MemoryError):
                        return bytes(lz4.frame.decompress(row[0]))
        return None

    def put(self, key: bytes, value: bytes) -> None:
        import lz4.frame

        packed = lz4.frame.compress(value, content_checksum=True)
        if self.failure is None and len(packed) <= self._size // _LARGEST_SHARE:
            with self._guard(), self._open() as database:
                database.execute("REPLACE INTO entries VALUES (?, ?)", [key, packed])
                database.execute(_USE, [key, time.time_ns()])
                while database.execute(_SIZE).fetchone()[0] > self._size:
                    if not (oldest := database.execute("SELECT key FROM uses ORDER BY time").fetchone()):
                        break
                    database.execute("DELETE FROM entries WHERE key = ?", oldest)
                    database.execute("DELETE FROM uses WHERE key = ?", oldest)

    def _open(self) -> "sqlite3.Connection":
        import sqlite3

        # A connection serves neither a forked process nor another thread.
        user = os.getpid(), threading.get_ident()
        if user not in self._connections:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for link in filter(Path.is_symlink, self._files()):
                link.unlink()
            database = sqlite3.connect(self.folder / _DATABASE, _LOCK_SECONDS)
            _prepare(database)
            self._connections[user] = database
        return self._connections[user]

    def _files(self) -> Iterator[Path]:
        return (each for each in self.folder.iterdir() if each.name.startswith(_DATABASE))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        import sqlite3

        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.failure = f"the cache in {self.folder} is not used: {getattr(error, 'strerror', error)}"
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                self.failure += "; the next run starts a new one"
                with suppress(OSError):
                    for file in self._files():
                        file.unlink()


def _prepare(database: "sqlite3.Connection") -> None:
    """SQLite does not wait its turn where two runs set the journal's mode at once."""
    import sqlite3

    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            database.executescript(_SCHEMA)
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def current_cache() -> Cache | None:
    """The environment chooses it, so that worker processes agree with their parent."""
    if os.getenv(OFF, "") not in ("", "0"):
        return None
    megabytes = os.getenv(MEGABYTES) or str(_DEFAULT_MEGABYTES)
    if not (megabytes.isdecimal() and 0 < len(megabytes.lstrip("0")) < 10):
        raise UsageError(f"{MEGABYTES} must be a whole number from 1, not {megabytes!r}")
    return _cache_in(os.getenv(FOLDER) or _usual_folder(), int(megabytes))


def key_of(*parts: bytes | str) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="backslashreplace")
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.digest()


def _usual_folder() -> str:
    import platformdirs

    return platformdirs.user_cache_dir("sassperf", appauthor=False)


@cache
def _cache_in(folder: str, megabytes: int) -> Cache:
    return Cache(Path(folder).absolute(), megabytes << 20)
