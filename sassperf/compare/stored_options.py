"""The settings of a baseline: the Options that its figures hold for."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sassperf.compare.records import from_json, to_json
from sassperf.errors import UsageError
from sassperf.machine.catalog import user_table_files
from sassperf.options import KernelOptions, Options

COMPILER_FLAGS = ("nvcc_flags", "ptxas_flags")
"""A baseline may come with a stranger's patch, so it never hands flags to a program."""


def store_options(options: Options, folder: Path) -> dict[str, Any]:
    """`folder` is the baseline's, from which a table file is named."""

    def relative(tables: str) -> str:
        if not user_table_files(tables):
            return tables
        path = Path(os.path.relpath(tables, folder)).as_posix()
        return path if "/" in path else f"./{path}"

    plain = replace(options, nvcc_flags=(), ptxas_flags=(), per_kernel=())
    stored: dict[str, Any] = _with_tables(to_json(plain), relative)
    if options.per_kernel:
        stored["per_kernel"] = [
            {"match": match, **_with_tables(to_json(values), relative)}
            for match, values in options.per_kernel
        ]
    return stored


def load_options(stored: Mapping[str, Any], folder: Path) -> Options:
    """Raises ValueError or UsageError if they are damaged."""

    def values_of(settings: Mapping[str, Any]) -> dict[str, Any]:
        kept = {name: each for name, each in settings.items() if name not in (*COMPILER_FLAGS, "per_kernel")}
        if unknown := kept.keys() - Options.__slots__:
            raise ValueError(f"there is no setting {min(unknown)!r}")
        options = from_json(Options, kept, "settings")
        values = {name: getattr(options, name) for name in kept}
        return _with_tables(values, lambda tables: str(folder / tables) if "/" in tables else tables)

    per_kernel = []
    entries: tuple[Mapping[str, Any], ...]
    entries = from_json(tuple[Mapping[str, Any], ...], stored.get("per_kernel", []), "settings.per_kernel")
    for entry in entries:
        match = from_json(str, entry.get("match"), "settings.per_kernel.match")
        Options(kernel=match)
        per_kernel.append(KernelOptions(match, values_of({n: v for n, v in entry.items() if n != "match"})))
    return Options(**values_of(stored), per_kernel=tuple(per_kernel))


def options_for_check(stored: Options, given: Mapping[str, Any], baseline: Path) -> Options:
    """The baseline's, with today's compiler flags. Other flags may only repeat what it says."""
    for name, value in given.items():
        if name not in (*COMPILER_FLAGS, "kernel") and not _same(name, value, getattr(stored, name)):
            flag = "--" + name.replace("_", "-")
            was = "without it" if getattr(stored, name) in (None, {}, ()) else f"with {getattr(stored, name)}"
            raise UsageError(
                f"{flag} {value}: {baseline} was made {was}; "
                "leave the flag out, or store a new one with `sassperf baseline`"
            )
    return replace(stored, **{name: given[name] for name in COMPILER_FLAGS if name in given})


def _same(name: str, given: Any, stored: Any) -> bool:
    if name == "tables" and stored:
        return Path(given).resolve() == Path(stored).resolve()
    return bool(given == stored)


def _with_tables(values: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    return {name: convert(each) if name == "tables" and each else each for name, each in values.items()}
