"""Encodes a tiled tensor map as cuTensorMapEncodeTiled does, with no driver.

NVIDIA does not document the 128 bytes. The layout was learnt by encoding known shapes on an H100.
"""

import math
import struct
from collections.abc import Sequence
from fractions import Fraction

from sassperf.errors import UsageError
from sassperf.isa.launch import POINTER_BYTES, Buffer, Structure

ELEMENTS = {"uint8": (0, 1), "uint16": (1, 2), "uint32": (2, 4), "int32": (3, 4), "uint64": (4, 8)}
ELEMENTS |= {"int64": (5, 8), "float16": (6, 2), "float32": (7, 4), "float64": (9, 8), "bfloat16": (10, 2)}
ELEMENTS |= {"tfloat32": (11, 4), "int8": (0, 1), "float8": (0, 1), "int16": (1, 2)}
"""Each type's number in a map, and its bytes."""
SWIZZLES = (0, 32, 64, 128)
MAP_BYTES = 128
_RANKS = 5
_LARGEST_BOX = 256
_UNIT = 16
_L2_PROMOTION_128 = 2
# TF32 is FP32, with a bit that has it rounded. The packed types' numbers are those that ptxas writes.
_RENUMBERED = {11: 7 | 1 << 9, 12: 8 | 1 << 9, 13: 11, 14: 12, 15: 13}


def tensor_map(
    type: str,
    shape: Sequence[int],
    box: Sequence[int],
    swizzle: int = 0,
    strides: Sequence[int] | None = None,
    buffer: Buffer | None = None,
) -> Structure:
    """A CUtensorMap, as a launch's parameter. Raises UsageError for one that the driver would refuse.

    The shape, the box and the strides, which count elements, list the contiguous axis last. `swizzle` is in
    bytes. Without a `buffer`, the tensor has one of its own.
    """
    if type not in ELEMENTS:
        raise UsageError(f"tensor_map: type: expected one of {', '.join(ELEMENTS)}, not {type!r}")
    number, width = ELEMENTS[type]
    strides = strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if swizzle not in SWIZZLES:
        raise UsageError(f"tensor_map: swizzle: expected 0, 32, 64 or 128 bytes, not {swizzle!r}")
    if cause := why_refused(width, shape, strides, box, swizzle):
        raise UsageError(f"tensor_map: {cause}")
    encoded = encode_tensor_map(0, number, width, shape, strides, box, SWIZZLES.index(swizzle))
    size = width * (1 + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True)))
    return Structure(MAP_BYTES, ((0, buffer or Buffer(size)), (POINTER_BYTES, encoded[POINTER_BYTES:])))


def why_refused(
    width: int | Fraction, shape: Sequence[int], strides: Sequence[int], box: Sequence[int], swizzle: int
) -> str | None:
    """By the rules that the documentation of cuTensorMapEncodeTiled gives."""
    if not 1 <= len(shape) <= _RANKS or not all(1 <= size <= 2**32 for size in shape):
        return f"shape: expected 1 to {_RANKS} sizes from 1 to 2**32"
    if len(box) != len(shape) or not all(1 <= size <= _LARGEST_BOX for size in box):
        return f"box: expected {len(shape)} sizes from 1 to {_LARGEST_BOX}"
    if len(strides) != len(shape) or strides[-1] != 1:
        return f"strides: expected {len(shape)} numbers, of which the last is 1"
    if any(stride * width % _UNIT or not 0 <= stride * width < 2**40 for stride in strides[:-1]):
        return f"strides: each must be a multiple of {_UNIT} bytes, and under 2**40"
    if box[-1] * width % _UNIT or box[-1] * width > (swizzle or math.inf):
        return f"box: a row must be a multiple of {_UNIT} bytes, and no wider than the swizzle"
    return None


def encode_tensor_map(
    address: int,
    element_type: int,
    element_bytes: int | Fraction,
    sizes: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    swizzle: int,
    fill_nan: bool = False,
    promotion: int = _L2_PROMOTION_128,
) -> bytes:
    """The sizes, the strides (in elements) and the box list the contiguous axis last, as Triton does.

    `element_type` and `swizzle` are numbered as by PTX's `tensormap.replace`.
    """
    rank = len(sizes)
    element_type = _RENUMBERED.get(element_type, element_type)
    mode = (rank - 1) << 4 | element_type << 7 | swizzle << 13 | fill_nan << 15 | promotion << 17
    steps = _padded([stride * element_bytes // 16 for stride in strides[-2::-1]], _RANKS - 1)
    high_bits = sum(step >> 32 << 4 * axis for axis, step in enumerate(steps))
    return struct.pack(
        "<QI4II5I3x5B4xQQ48x",
        address,
        mode,
        *(step & 0xFFFFFFFF for step in steps),
        high_bits,
        *_padded([size - 1 for size in reversed(sizes)], _RANKS),
        *_padded([size - 1 for size in reversed(box)], _RANKS),
        int(math.prod(box) * element_bytes),
        128 << swizzle if swizzle else 16,
    )


def _padded(values: list[int], length: int) -> list[int]:
    return values + [0] * (length - len(values))
