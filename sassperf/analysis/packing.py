"""Results as MessagePack, for the cache. Unpacking makes plain values and sassperf's own records, no more.

msgspec's typed decoding would turn a whole number in a field of floats into a float, and so change a report.
"""

import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import msgspec

_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
_SEQUENCES = {"tuple": tuple, "list": list, "frozenset": frozenset}


def pack(result: object) -> bytes | None:
    """None for what MessagePack cannot hold, such as a file's name that is no text."""
    try:
        return msgspec.msgpack.encode(_tagged(result))
    except (UnicodeEncodeError, OverflowError):
        return None


def unpack(data: bytes) -> Any:
    """None for anything that `pack` cannot have made."""
    try:
        return _built(msgspec.msgpack.decode(data))
    except (ValueError, TypeError, LookupError, RecursionError):
        return None


def _tagged(value: Any) -> Any:
    """A sequence or a record becomes a list that starts with its type's name."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, Mapping):
        return {key: _tagged(each) for key, each in value.items()}
    if kind.__name__ in _SEQUENCES:
        return [kind.__name__, *map(_tagged, value)]
    name = f"{kind.__module__}:{kind.__name__}"
    return [name, *(_tagged(getattr(value, field)) for field in _record(name)[1])]


def _built(value: Any) -> Any:
    if type(value) is dict:
        return {key: each if type(each) in _PLAIN else _built(each) for key, each in value.items()}
    name, *items = value
    items = [each if type(each) in _PLAIN else _built(each) for each in items]
    if name in _SEQUENCES:
        return _SEQUENCES[name](items)
    kind, names = _record(name)
    return kind(**dict(zip(names, items, strict=True)))


@cache
def _record(name: str) -> tuple[type, tuple[str, ...]]:
    """A dataclass, struct or named tuple that sassperf defines and has imported, with its fields."""
    module, _, own_name = str(name).partition(":")
    kind = vars(sys.modules[module])[own_name]
    if isinstance(kind, type) and kind.__module__.startswith("sassperf."):
        if is_dataclass(kind):
            return kind, tuple(each.name for each in fields(kind) if each.init)
        if names := getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", None):
            return kind, names
    raise TypeError(f"{name} is no record of sassperf's")
