"""Reads one TOML table and checks every figure in it. docs/gpus.md describes the format."""

import math
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from sassperf.errors import InputError
from sassperf.machine.constants import Constants
from sassperf.machine.model import (
    Chip,
    InstructionTiming,
    Limits,
    Origin,
    OriginKind,
    Rule,
    ScalarPeaks,
    Validation,
)

FORMAT = 1
RECORDS: Mapping[str, Any] = {
    "constants": Constants,
    "limits": Limits,
    "chip": Chip,
    "scalar_peaks": ScalarPeaks,
}
"""The sections whose keys are the fields of a dataclass."""

_HEADER: Mapping[str, Any] = {
    "format": int,
    "extends": str,
    "name": str,
    "title": str,
    "aliases": tuple[str, ...],
    "arch": str,
    "default": str,
    "validation": Validation,
    "evidence": str,
}
_INPUT_TYPES = ("f16", "bf16", "tf32", "f64", "s8", "s4", "b1", "f8", "f4")
_PEAKS = [each + suffix for each in _INPUT_TYPES for suffix in ("", ".f16", ".f32", ".f64", ".s32")]
_TYPES: Mapping[str, Mapping[str, Any]] = {
    **{section: {each.name: each.type for each in fields(record)} for section, record in RECORDS.items()},
    "peaks": dict.fromkeys(_PEAKS, int),
}
_TIMING = {each.name: each.type for each in fields(InstructionTiming)}
_PATTERN = re.compile(r"[A-Z][A-Z0-9_]*(\.\w+)*")
_LARGEST = 2**24
# Counts and rates are divided by, so they cannot be 0; a delay can.
_POSITIVE = re.compile(
    r"(peaks|scalar_peaks|chip)\..*|limits\.(?!shared_reserved).*|.*(schedulers|banks|per_cycle)"
)


@dataclass(frozen=True, slots=True)
class Table:
    """One file, not yet merged with the table it extends."""

    path: Path
    header: Mapping[str, Any]
    figures: Mapping[str, tuple[Any, Origin]]
    """By `section.key`."""
    instructions: Mapping[str, list[Rule]]
    """By opcode, weakest first."""


class _Fault(Exception):
    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"{key}: {cause}")


def read_table(path: Path) -> Table:
    try:
        return _table(path, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(str(path), f"cannot read the table: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(str(path), f"not a TOML table: {error}") from None
    except _Fault as fault:
        raise InputError(str(path), str(fault)) from None


def suggestion(word: str, choices: Collection[str]) -> str:
    """The end of a message about a word that is not one of `choices`."""
    from difflib import get_close_matches

    close = get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]}?" if close else "expected one of " + ", ".join(choices)


def _table(path: Path, document: dict[str, Any]) -> Table:
    if "format" not in document:
        raise _Fault("format", f"missing; a table starts with `format = {FORMAT}`")
    if document["format"] != FORMAT:
        raise _Fault("format", f"this release reads format {FORMAT}, not {document['format']!r}")
    header = {}
    for key, value in document.items():
        if key in _HEADER:
            header[key] = _checked(key, value, _HEADER[key])
        elif key not in _TYPES and key != "instructions":
            raise _Fault(key, "unknown key; " + suggestion(key, [*_HEADER, *_TYPES, "instructions"]))
    return Table(path, header, _figures(path.stem, document), _instructions(path.stem, document))


def _entries(table: str, document: dict[str, Any], section: str) -> Iterator[tuple[str, Any, Origin]]:
    """Each key of a section, with its value and the origin of its group."""
    groups = document.get(section, [])
    for group in groups if isinstance(groups, list) else [groups]:
        if not isinstance(group, dict):
            raise _Fault(section, f"must be groups of figures, each headed [[{section}]]")
        origin = _origin(table, section, group.get("origin"))
        yield from ((key, value, origin) for key, value in group.items() if key != "origin")


def _origin(table: str, section: str, text: object) -> Origin:
    kind, _, source = str(text).partition(":")
    if not isinstance(text, str) or not source.strip():
        raise _Fault(f"{section}.origin", 'each group needs one, such as "measured: on our H100"')
    return Origin(_checked(f"{section}.origin", kind, OriginKind), source.strip(), table)


def _figures(table: str, document: dict[str, Any]) -> dict[str, tuple[Any, Origin]]:
    figures = {}
    for section, types in _TYPES.items():
        for name, value, origin in _entries(table, document, section):
            key = f"{section}.{name}"
            if isinstance(value, dict):
                raise _Fault(key, "put a key with dots in quotes")
            if name not in types:
                raise _Fault(key, "unknown key; " + suggestion(name, types))
            if key in figures:
                raise _Fault(key, "given twice")
            figures[key] = (_checked(key, value, types[name]), origin)
    return figures


def _instructions(table: str, document: dict[str, Any]) -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = {}
    for patterns, value, origin in _entries(table, document, "instructions"):
        figures = _timing(f"instructions.{patterns}", value)
        for pattern in patterns.split():
            if not _PATTERN.fullmatch(pattern):
                raise _Fault(f"instructions.{pattern}", "not an opcode with modifiers, like HMMA.16816.F32")
            opcode, *modifiers = pattern.split(".")
            rule = Rule(tuple(modifiers), figures, origin)
            for earlier in rules.setdefault(opcode, []):
                twice = earlier.figures.keys() & figures.keys()
                if twice and sorted(earlier.modifiers) == sorted(modifiers):
                    raise _Fault(f"instructions.{pattern}.{min(twice)}", "given twice")
            rules[opcode].append(rule)
    return {opcode: sorted(some, key=lambda rule: len(rule.modifiers)) for opcode, some in rules.items()}


def _timing(key: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Fault(key, "must be figures in braces, like { interval = 2, latency = 4 }")
    for name, figure in value.items():
        if isinstance(figure, dict):
            raise _Fault(f"{key}.{name}", "put a pattern with dots in quotes")
        if name not in _TIMING:
            raise _Fault(f"{key}.{name}", "unknown key; " + suggestion(name, _TIMING))
    return {name: _checked(f"{key}.{name}", figure, _TIMING[name]) for name, figure in value.items()}


def _checked(key: str, value: Any, wanted: Any) -> Any:
    """`value` as the type that a field is annotated with."""
    form, arguments = get_origin(wanted), get_args(wanted)
    if form in (UnionType, Union):
        return _checked(key, value, next(each for each in arguments if each is not NoneType))
    if form is Literal:
        if value not in arguments:
            raise _Fault(key, f"{value!r} is unknown; " + suggestion(str(value), list(map(str, arguments))))
        return value
    if form in (tuple, frozenset):
        if not isinstance(value, list):
            raise _Fault(key, f"must be a list, not {value!r}")
        return form(_checked(key, each, arguments[0]) for each in value)
    if wanted in (int, float):
        return _number(key, value, wanted)
    if not isinstance(value, wanted):
        raise _Fault(key, f"must be {'true or false' if wanted is bool else 'text'}, not {value!r}")
    return value


def _number(key: str, value: Any, wanted: type) -> Any:
    if type(value) not in (int, wanted) or (isinstance(value, float) and math.isnan(value)):
        raise _Fault(key, f"must be a {'whole ' if wanted is int else ''}number, not {value!r}")
    if value <= 0 and _POSITIVE.fullmatch(key):
        raise _Fault(key, f"must be above 0, not {value!r}")
    if not 0 <= value <= _LARGEST:
        raise _Fault(key, f"must be from 0 to {_LARGEST}, not {value!r}")
    return value
