"""Lays a struct's fields out as the compiler does, from a list of them or from ctypes."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sassperf.errors import UsageError
from sassperf.isa.launch import POINTER_BYTES, Argument, Buffer, Structure

NUMBERS = {"bool": "?", "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"}
NUMBERS |= {"int64": "q", "uint64": "Q", "float16": "e", "bfloat16": "f", "float32": "f", "float64": "d"}

TENSOR_MAP_ALIGNMENT = 64

Part = bytes | Buffer | Structure


class Field(NamedTuple):
    value: Part
    alignment: int


def packed(kind: str, numbers: Iterable[int | float]) -> bytes:
    """Raises UsageError for a number that the type cannot hold."""
    data = bytearray()
    for number in numbers:
        try:
            data += struct.pack(f"<{NUMBERS[kind]}", number)[2 * (kind == "bfloat16") :]
        except (struct.error, OverflowError):
            raise UsageError(f"{kind} cannot hold {number}") from None
    return bytes(data)


def laid_out(fields: Iterable[Field]) -> Field:
    """Each field at the next multiple of its alignment. The padding is unknown."""
    parts, end, widest = [], 0, 1
    for value, alignment in fields:
        end += -end % alignment
        parts += _parts(value, end)
        end += size_of(value)
        widest = max(widest, alignment)
    return Field(structure(end + -end % widest, parts), widest)


def size_of(value: Part) -> int:
    if isinstance(value, Structure):
        return value.size
    return POINTER_BYTES if isinstance(value, Buffer) else len(value)


def structure(size: int, parts: Iterable[tuple[int, bytes | Buffer]]) -> Part:
    """The plainest form of these parts, so that equal parameters compare as equal."""
    joined: list[tuple[int, bytes | Buffer]] = []
    for offset, part in sorted(parts, key=lambda each: each[0]):
        start, last = joined[-1] if joined else (0, None)
        if isinstance(part, bytes) and isinstance(last, bytes) and start + len(last) == offset:
            joined[-1] = start, last + part
        elif part != b"":
            joined.append((offset, part))
    if len(joined) == 1 and size_of(joined[0][1]) == size:
        return joined[0][1]
    return Structure(size, tuple(joined))


def python_argument(value: Any) -> Argument:
    """Also takes a ctypes value, and a list of a struct's fields. Raises UsageError."""
    if isinstance(value, Buffer) and not (isinstance(value.bytes, int) and value.bytes >= 0):
        raise UsageError(f"expected a Buffer of a size in bytes or of an array, not of {value.bytes!r}")
    if isinstance(value, Argument):
        return value
    if isinstance(value, list | tuple) or _is_ctypes(value):
        return _field(value).value
    raise UsageError(f"expected a number, a Buffer, bytes, a struct or None, not {value!r}")


def _is_ctypes(value: object) -> bool:
    return hasattr(value, "_b_base_")


def _field(value: Any) -> Field:
    import ctypes

    if isinstance(value, list | tuple):
        return laid_out(map(_field, value))
    if _is_ctypes(value):
        size = ctypes.sizeof(value)
        return Field(structure(size, _ctypes_parts(value, type(value), 0)), ctypes.alignment(value))
    if isinstance(value, bytes):
        return Field(value, 1)
    if isinstance(value, Buffer | Structure):  # The only Structure that users make is a tensor map.
        return Field(value, POINTER_BYTES if isinstance(value, Buffer) else TENSOR_MAP_ALIGNMENT)
    raise UsageError(f"a struct's field needs a type, as in ctypes.c_int(4), and {value!r} has none")


def _ctypes_parts(whole: Any, kind: Any, at: int) -> Iterator[tuple[int, bytes | Buffer]]:
    """A field of the type py_object is as wide as a pointer, and holds a Buffer or None."""
    import ctypes

    if issubclass(kind, ctypes.Structure):
        names = [(each[0], each[1]) for base in kind.__mro__ for each in vars(base).get("_fields_", ())]
        # Bit fields share their word.
        for offset, inner in {getattr(kind, name).offset: inner for name, inner in names}.items():
            yield from _ctypes_parts(whole, inner, at + offset)
    elif issubclass(kind, ctypes.Array):
        for index in range(kind._length_):
            yield from _ctypes_parts(whole, kind._type_, at + index * ctypes.sizeof(kind._type_))
    elif issubclass(kind, ctypes.py_object):
        held = kind.from_buffer(whole, at)
        if held and not isinstance(held.value, Buffer | None):
            raise UsageError(f"a field of the type py_object holds a Buffer or None, not {held.value!r}")
        yield at, (held and held.value) or bytes(POINTER_BYTES)
    else:
        yield at, ctypes.string_at(ctypes.addressof(whole) + at, ctypes.sizeof(kind))


def _parts(value: Part, at: int) -> list[tuple[int, bytes | Buffer]]:
    return (
        [(at + offset, part) for offset, part in value.parts]
        if isinstance(value, Structure)
        else [(at, value)]
    )
