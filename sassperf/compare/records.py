"""Turns dataclasses into JSON values and back, checking every type on the way in."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

Record = TypeVar("Record")

_LARGEST = 1 << 64


def to_json(value: Any) -> Any:
    """Fields that have their default are left out."""
    if is_dataclass(value):
        members = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: to_json(each) for field, each in members if each != _default(field)}
    if isinstance(value, Mapping):
        return {str(key): to_json(each) for key, each in value.items()}
    return [to_json(each) for each in value] if isinstance(value, tuple | list) else value


def from_json(kind: type[Record], value: Any, where: str) -> Record:
    """Raises ValueError, which names the place within `where`. Unknown fields are ignored."""
    return cast(Record, _convert(kind, value, where))


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin in (Union, UnionType) and NoneType in parts:
        return None if value is None else _convert(parts[0], value, where)
    if origin is Literal and value in parts:
        return value
    if origin is tuple and isinstance(value, list):
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        if len(kinds) == len(value):
            return tuple(_convert(kinds[n], each, f"{where}[{n}]") for n, each in enumerate(value))
    if origin is Mapping and isinstance(value, dict):
        return {parts[0](key): _convert(parts[1], each, f"{where}.{key}") for key, each in value.items()}
    if is_dataclass(kind) and isinstance(value, dict):
        return _dataclass(kind, value, where)
    if _is_plain(kind, value):
        return value
    raise ValueError(f"{where} cannot be {repr(value)[:60]}")


def _is_plain(kind: Any, value: Any) -> bool:
    if kind is float:
        return type(value) in (int, float) and 0 <= value < _LARGEST and math.isfinite(value)
    return type(value) is kind and (kind is not int or abs(value) < _LARGEST)


def _dataclass(kind: Any, value: dict[str, Any], where: str) -> Any:
    hints = _hints(kind)
    for field in fields(kind):
        if field.name not in value and _default(field) is MISSING:
            raise ValueError(f"{where}.{field.name} is missing")
    return kind(
        **{name: _convert(hints[name], value[name], f"{where}.{name}") for name in hints if name in value}
    )


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
