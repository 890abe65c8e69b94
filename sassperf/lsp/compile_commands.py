"""How a project's compile_commands.json builds a CUDA file."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

import mslex

from sassperf.errors import InputError
from sassperf.lsp.nvcc_flags import architectures_in, harmless, parse_flags, shapes_code, with_forward_slashes
from sassperf.lsp.survey import Settings

_NVCC = ("nvcc", "nvcc.exe")
_NAME = "compile_commands.json"
_PLACES = (_NAME, f"build*/{_NAME}", f"build/*/{_NAME}", f"out/build/*/{_NAME}", f"cmake-build-*/{_NAME}")
# A drive, a network share or a program's suffix, in a folder's name or a command's first word.
_FROM_WINDOWS = re.compile(r'"?(?:[a-z]:[\\/]|\\\\)|(?:"[^"]*|\S*)\.exe\b', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Build:
    flags: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    compiler: Path | None = None
    directory: Path | None = None
    """Like `compiler`, set only for a trusted folder."""
    left_out: str | None = None
    """Tells the user of flags that were not taken."""


def build_of(source: Path, settings: Settings) -> Build:
    """From the nearest database that lists the file. Raises InputError if one cannot be read."""
    for database in [settings.compile_commands] if settings.compile_commands else _databases(source):
        try:
            for entry in _entries(database, database.stat().st_mtime_ns):
                if Path(_name(entry["file"])) != Path(source.name):
                    continue
                directory = (database.parent / entry.get("directory", "")).resolve()
                if (directory / entry["file"]).resolve() == source:
                    trusted = any(map(database.resolve().is_relative_to, settings.trusted))
                    return _build(entry, directory, trusted, database)
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
            raise InputError(
                str(database), f"is not a compilation database: {type(error).__name__}: {error}"
            ) from None
    return Build()


def _databases(source: Path) -> Iterator[Path]:
    for folder in source.parents:
        for place in _PLACES:
            yield from (path for path in sorted(folder.glob(place)) if path.is_file())


@lru_cache(maxsize=4)
def _entries(database: Path, _edited: int) -> Any:
    return json.loads(database.read_bytes())


def _name(path: str) -> str:
    """Its last part, with either kind of separator."""
    return PureWindowsPath(path).name


def _is_from_windows(entry: Any) -> bool:
    start = entry.get("command") or next(iter(entry.get("arguments") or ()), "")
    return os.name == "nt" or any(map(_FROM_WINDOWS.match, (entry.get("directory", ""), start)))


def _build(entry: Any, directory: Path, trusted: bool, database: Path) -> Build:
    on_windows = _is_from_windows(entry)
    # There a backslash separates folders, and only double quotes quote.
    split = partial(mslex.split, like_cmd=False, ucrt=True) if on_windows else shlex.split
    words = entry.get("arguments") or split(entry.get("command") or "")
    # A launcher such as ccache may stand before the compiler.
    at = next((index for index, word in enumerate(words[:3]) if _name(word).lower() in _NVCC), None)
    given = parse_flags(words[(at or 0) + 1 :], directory, split)
    if on_windows:
        given = list(map(with_forward_slashes, given))
    archs = tuple(architectures_in(given))
    source = _name(entry["file"])
    flags = [flag for flag in given if shapes_code(flag) and _name(flag.name) != source]
    if trusted and at is not None:
        compiler = directory / words[at] if _name(words[at]) != words[at] else None
        return Build(tuple(word for flag in flags for word in flag.words()), archs, compiler, directory)
    checked = {flag: harmless(flag, directory) for flag in flags}
    taken = tuple(word for flag in checked.values() if flag for word in flag.words())
    refused = shlex.join(word for flag, kept in checked.items() if not kept for word in flag.words())
    reason = "its compiler is not nvcc" if at is None else "its folder is not named by `sassperf lsp --trust`"
    left_out = f"Flags left out from {database}, since {reason}: {refused}" if refused else None
    return Build(taken, archs, left_out=left_out)
