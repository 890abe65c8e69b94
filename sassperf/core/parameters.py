"""Lays a kernel's arguments out in constant bank 0."""

import struct
from collections.abc import Iterator

from sassperf.core import _native
from sassperf.core.setup import Setup
from sassperf.errors import UsageError
from sassperf.isa.constant_bank import BankLayout
from sassperf.isa.kernel import Kernel
from sassperf.isa.launch import Argument, Buffer
from sassperf.readers.arguments import misfit

POINTER_BYTES = 8
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}
_MOST_BUFFERS = 2000


def parameter_bytes(
    kernel: Kernel, setup: Setup, layout: BankLayout, buffers: list[int]
) -> Iterator[tuple[int, bytes]]:
    listed = kernel.resources.parameters
    for key, value in setup.parameters.items():
        if key < len(listed) and key < layout.parameters:
            offset, size = listed[key]
        elif layout.parameters <= key < 1 << 16:
            offset, size = key, dict(listed).get(key) or _own_size(value)
        elif listed or key >= layout.parameters:
            raise UsageError(f"{kernel.name} has {len(listed)} parameters, and none is number {key}")
        else:
            raise UsageError(
                f"{kernel.input} does not say where parameter {key} lies; "
                f"give its offset in constant bank 0, where parameters start at {layout.parameters:#x}"
            )
        if cause := misfit([value], [(offset, size)]):
            raise UsageError(cause.replace("[0]", f"[{key}]" if key < len(listed) else f"[{key:#x}]", 1))
        if value is not None:
            yield offset, _content(value, size, buffers)


def _own_size(value: Argument) -> int:
    """For a listing, which does not say how wide its parameters are."""
    if isinstance(value, bytes):
        return len(value)
    is_wide = isinstance(value, Buffer) or (isinstance(value, int) and not -(1 << 31) <= value < 1 << 32)
    return POINTER_BYTES if is_wide else 4


def _content(value: int | float | bytes | Buffer, size: int, buffers: list[int]) -> bytes:
    if isinstance(value, Buffer):
        if len(buffers) == _MOST_BUFFERS:
            raise UsageError(f"parameters: a launch can have at most {_MOST_BUFFERS} buffers")
        buffers.append(min(max(value.bytes, 0), 1 << _native.BUFFER_SHIFT - 1))
        value = len(buffers) << _native.BUFFER_SHIFT
    if isinstance(value, float):
        return struct.pack(_FLOATS[size], value)
    return value if isinstance(value, bytes) else (value % 256**size).to_bytes(size, "little")
