"""The settings of a baseline: the Options that its figures hold for."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

import msgspec
from msgspec import UNSET, Struct

from sassperf.compare.summaries.stored_launch import keeping_in, name_of, with_contents
from sassperf.errors import UsageError
from sassperf.isa.contents import Contents
from sassperf.machine.catalog import user_table_files
from sassperf.options import KernelOptions, Options
from sassperf.readers.parameter_format import Parameter, argument_of, parameter_of, stored_contents

COMPILER_FLAGS = ("nvcc_flags", "ptxas_flags")
"""A baseline may come with a stranger's patch, so it never hands flags to a program."""

Configured = Callable[..., Options]
"""Lays flags over the configuration."""

OF_A_LAUNCH = ("grid", "block", "cluster", "dynamic_shared", "parameters")
_ANEW = "store a new one with `sassperf baseline`"
_TYPES = {
    name: dict[int, Parameter] if name == "parameters" else kind
    for name, kind in get_type_hints(Options).items()
    if name not in (*COMPILER_FLAGS, "per_kernel")
}
# Made from Options, so that a new option cannot be left out of baselines.
if TYPE_CHECKING:
    _Fields = Struct
else:
    _Fields = msgspec.defstruct(
        "Settings", [(name, kind, UNSET) for name, kind in _TYPES.items()], forbid_unknown_fields=True
    )


class _KernelSettings(_Fields, kw_only=True):
    match: str


class _Settings(_Fields):
    per_kernel: tuple[_KernelSettings, ...] = ()


def store_options(options: Options, folder: Path, contents: dict[str, Contents]) -> dict[str, Any]:
    """Those that are not the defaults. A table is named from `folder`, and `contents` gets the buffers'."""

    def relative(tables: str) -> str:
        if not user_table_files(tables):
            return tables
        path = Path(os.path.relpath(tables, folder)).as_posix()
        return path if "/" in path else f"./{path}"

    def stored_form(values: Mapping[str, Any]) -> dict[str, Any]:
        kept = _with_tables({name: each for name, each in values.items() if name in _TYPES}, relative)
        if "parameters" in kept:
            kept["parameters"] = {
                place: parameter_of(each, keeping_in(contents)) for place, each in kept["parameters"].items()
            }
        return dict(msgspec.to_builtins(kept, str_keys=True))

    stored = stored_form(changed_options(options))
    if options.per_kernel:
        stored["per_kernel"] = [{"match": match, **stored_form(each)} for match, each in options.per_kernel]
    return stored


def load_options(stored: Mapping[str, Any], folder: Path, contents: Mapping[str, Contents]) -> Options:
    """Raises msgspec.ValidationError or UsageError if they are damaged."""

    def values_of(settings: _Fields) -> dict[str, Any]:
        values = {name: each for name in _TYPES if (each := getattr(settings, name)) is not UNSET}
        if "parameters" in values:
            values["parameters"] = {place: argument_of(each) for place, each in values["parameters"].items()}
        return _with_tables(values, lambda tables: str(folder / tables) if "/" in tables else tables)

    located = with_contents(stored, lambda name: stored_contents(contents[name]))
    settings = msgspec.convert(located, _Settings, str_keys=True)
    per_kernel = tuple(KernelOptions(each.match, values_of(each)) for each in settings.per_kernel)
    for match, values in per_kernel:
        Options(**{**values, "kernel": match})
    return Options(**values_of(settings), per_kernel=per_kernel)


def changed_options(options: Options) -> dict[str, Any]:
    """The fields that differ from the defaults."""
    usual = Options()
    values = {field.name: getattr(options, field.name) for field in fields(Options)}
    return {name: value for name, value in values.items() if value != getattr(usual, name)}


def options_for_check(
    stored: Options, flags: Collection[str], given: Mapping[str, Any], configured: Configured, baseline: Path
) -> Options:
    """The baseline's, with today's compiler flags and the configuration's launches.

    Other flags and settings may only repeat what it says. `flags` are those that it was made with.
    """
    for name, value in given.items():
        if name not in (*COMPILER_FLAGS, "kernel") and not _same(name, value, getattr(stored, name)):
            flag = "--" + name.replace("_", "-")
            raise UsageError(
                f"{flag} {value}: {_was_made(stored, name, baseline)}; leave the flag out, or {_ANEW}"
            )
    today = configured(**{name: getattr(stored, name) for name in (*flags, *given) if name in _TYPES})
    changes = {name: given[name] for name in COMPILER_FLAGS if name in given}
    for name, value in changed_options(today).items():
        if name in (*OF_A_LAUNCH, "per_kernel"):
            changes[name] = value
        elif name not in COMPILER_FLAGS and not _same(name, value, getattr(stored, name)):
            setting = f"the configuration has {name.replace('_', '-')} = {value}"
            raise UsageError(f"{setting}, but {_was_made(stored, name, baseline)}; {_ANEW}")
    if today.per_kernel and _beside_launches(today) != _beside_launches(stored):
        raise UsageError(f"the configuration's [[kernel]] settings are not those of {baseline}; {_ANEW}")
    return replace(stored, **changes)


def _was_made(stored: Options, name: str, baseline: Path) -> str:
    value = getattr(stored, name)
    return f"{baseline} was made " + ("without it" if value in (None, {}, ()) else f"with {value}")


def _beside_launches(options: Options) -> list[dict[str, Any]]:
    """Without the names that they match, which may follow a kernel that is renamed."""
    left_out = (*OF_A_LAUNCH, *COMPILER_FLAGS)
    entries = (
        {name: each for name, each in values.items() if name not in left_out}
        for _, values in options.per_kernel
    )
    return [_with_tables(each, os.path.realpath) for each in entries if each]


def _same(name: str, given: Any, stored: Any) -> bool:
    if name == "tables" and stored:
        return Path(given).resolve() == Path(stored).resolve()
    if name == "parameters":
        given, stored = (
            {key: parameter_of(each, name_of) for key, each in side.items()} for side in (given, stored)
        )
    return bool(given == stored)


def _with_tables(values: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    return {name: convert(each) if name == "tables" and each else each for name, each in values.items()}
