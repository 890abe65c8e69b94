"""How a project's compile_commands.json builds a CUDA file."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from sassperf.errors import InputError
from sassperf.lsp.nvcc_flags import architectures_in, harmless, parse_flags, shapes_code
from sassperf.lsp.survey import Settings

_NAME = "compile_commands.json"
_PLACES = (_NAME, f"build*/{_NAME}", f"build/*/{_NAME}", f"out/build/*/{_NAME}", f"cmake-build-*/{_NAME}")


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
                if PurePath(entry["file"]).name != source.name:
                    continue
                directory = (database.parent / entry.get("directory", "")).resolve()
                if (directory / entry["file"]).resolve() == source:
                    trusted = any(map(database.resolve().is_relative_to, settings.trusted))
                    return _build(entry, directory, trusted, database)
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
            raise InputError(str(database), f"is not a compilation database: {error!r}") from None
    return Build()


def _databases(source: Path) -> Iterator[Path]:
    for folder in source.parents:
        for place in _PLACES:
            yield from (path for path in sorted(folder.glob(place)) if path.is_file())


@lru_cache(maxsize=4)
def _entries(database: Path, _edited: int) -> Any:
    return json.loads(database.read_bytes())


def _build(entry: Any, directory: Path, trusted: bool, database: Path) -> Build:
    words = entry.get("arguments") or shlex.split(entry.get("command") or "")
    # A launcher such as ccache may stand before the compiler.
    at = next((index for index, word in enumerate(words[:3]) if PurePath(word).stem == "nvcc"), None)
    given = parse_flags(words[(at or 0) + 1 :], directory)
    archs = tuple(architectures_in(given))
    source = PurePath(entry["file"]).name
    flags = [flag for flag in given if shapes_code(flag) and PurePath(flag.name).name != source]
    if trusted and at is not None:
        compiler = directory / words[at] if PurePath(words[at]).name != words[at] else None
        return Build(tuple(word for flag in flags for word in flag.words()), archs, compiler, directory)
    checked = {flag: harmless(flag, directory) for flag in flags}
    taken = tuple(word for flag in checked.values() if flag for word in flag.words())
    refused = shlex.join(word for flag, kept in checked.items() if not kept for word in flag.words())
    reason = "its compiler is not nvcc" if at is None else "its folder is not named by `sassperf lsp --trust`"
    left_out = f"Flags left out from {database}, since {reason}: {refused}" if refused else None
    return Build(taken, archs, left_out=left_out)
