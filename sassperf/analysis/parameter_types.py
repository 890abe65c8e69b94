"""Makes `1000.0` an integer and `2` a float where the kernel takes one. A cubin gives only sizes."""

import math
import re
import struct
from collections.abc import Iterator, Mapping
from operator import itemgetter

from sassperf.demangle import demangle
from sassperf.errors import UsageError
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import Operation
from sassperf.isa.kernel import Kernel
from sassperf.isa.launch import Argument
from sassperf.isa.operands import Constant, Immediate, Register
from sassperf.isa.properties import opcodes

_INTEGER = 0
"""A type is this, or the size of a float."""
_FLOATS = {"__half": 2, "__nv_bfloat16": 2, "float": 4, "double": 8}
_INTEGERS = re.compile(r"(?:(?:un)?signed )?(?:bool|char|short|int|long|long long|__int128)|.*\*.*+(?<![>)])")
_FLOAT_MODIFIERS = {"F16": 2, "BF16": 2, "F32": 4, "F64": 8}
_LEAVING = opcodes("branch", "exit")
_WORD_BYTES = 4
_LEAST_EXPONENT = 1 << 20
_HALF_OVERFLOW = 65520


def typed(kernel: Kernel, arguments: Mapping[int, Argument]) -> dict[int, Argument]:
    """`arguments` are by index or by offset. Raises UsageError for a fraction where an integer is taken."""
    listed = kernel.resources.parameters
    declared = _declared_types(kernel.name)
    result = dict(arguments)
    for key, value in arguments.items():
        if not isinstance(value, int | float):
            continue
        offset, size = listed[key] if key < len(listed) else (key, dict(listed).get(key))
        kind = None
        if size and len(declared) == len(listed):
            kind = _type_named(declared[listed.index((offset, size))])
        if kind is None:
            kind = _type_used(kernel, offset, size) if size in (None, *_FLOATS.values()) else _INTEGER
            if size == 2 and kind != 2:  # Integer instructions widen a bfloat16 too.
                kind = _INTEGER if value % 1 == 0 else None
        if size == 2 and _HALF_OVERFLOW <= abs(value) < math.inf:
            kind = _INTEGER
        if kind == _INTEGER:
            if isinstance(value, float) and not value.is_integer():
                place = key if key < len(listed) else f"{key:#x}"
                cause = f"the kernel takes an integer here, not {value}; give `bytes` for a float's bits"
                raise UsageError(f"parameters[{place}]: {cause}")
            result[key] = int(value)
        elif kind and abs(value) < 2.0**1023:
            # A listing gives no sizes, so that a double would be stored as a float.
            result[key] = struct.pack("<d", value) if kind == 8 and size is None else float(value)
    return result


def _declared_types(name: str) -> list[str]:
    """Those in the last parentheses of a C++ name."""
    text, depth, types = demangle(name), 0, [""]
    for character in reversed(text if text.endswith(")") else ""):
        depth += (character in ")>]}") - (character in "(<[{")
        if depth == 0:
            return [each.strip() for each in reversed(types)]
        if character == "," and depth == 1:
            types.append("")
        elif types != [""] or depth > 1 or character != ")":
            types[-1] = character + types[-1]
    return []


def _type_named(name: str) -> int | None:
    """None for a struct or an enum, which the code's use must tell."""
    return _INTEGER if _INTEGERS.fullmatch(name) else _FLOATS.get(name)


def _type_used(kernel: Kernel, offset: int, size: int | None) -> int | None:
    """The first use decides. A later one may lie on a path that never runs with this value."""
    for _, operation in sorted(_uses(kernel, offset), key=itemgetter(0)):
        if width := _float_size(operation):
            # A use of another size is that of a struct's field, or of a vector's.
            return width if width == (size or max(width, _WORD_BYTES)) else None
        if _opcode(operation) in opcodes("reads_integer") and not _may_test_exponent(operation):
            return _INTEGER
    return None


def _may_test_exponent(operation: Operation) -> bool:
    """Division, roots and logarithms look at a float's bits with integer instructions."""
    numbers = (each.value for each in operation.operands if isinstance(each, Immediate))
    return any(_LEAST_EXPONENT <= each % 2**32 <= 2**32 - _LEAST_EXPONENT for each in numbers)


def _float_size(operation: Operation) -> int | None:
    """Of the floats that it reads. A conversion names its source last."""
    opcode = _opcode(operation)
    if opcode in opcodes("converts_float"):
        named = [_FLOAT_MODIFIERS[each] for each in operation.modifiers if each in _FLOAT_MODIFIERS]
        return named[-1] if named else 4
    return next((size for size in (2, 4, 8) if opcode in opcodes(f"reads_f{8 * size}")), None)


def _uses(kernel: Kernel, offset: int) -> Iterator[tuple[int, Operation]]:
    """The operations that read a word of constant bank 0 or a copy of it, each after its index."""
    copies = []
    for index, each in enumerate(kernel.instructions):
        for operand in each.operation.operands:
            if not (isinstance(operand, Constant) and operand.bank == 0):
                continue
            if _is_copy(each.operation):
                word, rest = divmod(offset - operand.offset, _WORD_BYTES)
                written = _results(each.operation)
                if 0 <= word < len(written) and not rest:
                    copies.append((index + 1, written[word]))
            elif operand.offset == offset:
                yield index, each.operation
    yield from _readers(kernel, copies)


def _readers(kernel: Kernel, waiting: list[tuple[int, Register]]) -> Iterator[tuple[int, Operation]]:
    """Follows each register from an instruction on, through copies and branches, until it is written."""
    code = kernel.instructions
    places = {each.address: index for index, each in enumerate(code)}
    seen = set()
    while waiting:
        index, register = state = waiting.pop()
        if state in seen or index == len(code):
            continue
        seen.add(state)
        operation, target = code[index].operation, code[index].target
        effects = effects_of(operation)
        if register in effects.reads:
            if not _is_copy(operation):
                yield index, operation
            elif written := _results(operation):
                waiting.append((index + 1, written[register.number % len(written)]))
        if register in effects.writes:
            continue
        if target in places and operation.opcode in opcodes("branch", "call"):
            waiting.append((places[target], register))
        is_plain = not operation.guard and len(operation.operands) <= 1
        if operation.opcode not in opcodes("return") and not (is_plain and operation.opcode in _LEAVING):
            waiting.append((index + 1, register))


def _results(operation: Operation) -> list[Register]:
    return [each for each in effects_of(operation).writes if each.file in ("R", "UR")]


def _opcode(operation: Operation) -> str:
    """The uniform datapath's instructions read what their namesakes do."""
    return operation.opcode.removeprefix("U")


def _is_copy(operation: Operation) -> bool:
    # `IMAD.U32 R0, RZ, RZ, UR4` is how ptxas copies a uniform register.
    return _opcode(operation) in opcodes("copies") or (
        ", RZ, RZ, " in operation.text and operation.opcode == "IMAD"
    )
