"""The float instructions that integer code leans on: division by a reciprocal, and constants."""

import math
import struct
from collections.abc import Callable

from sassperf.flow.doubt import DATA, RARE, UNSURE
from sassperf.flow.integers import Form, Rule, write_comparison
from sassperf.flow.state import State, Unsupported, float_bits
from sassperf.isa.operands import ZERO, Constant, Immediate, Operand, RegisterOperand

_SIGN = 1 << 31
_ROUNDINGS: dict[str, Callable[[float], int]] = {"TRUNC": math.trunc, "FLOOR": math.floor, "CEIL": math.ceil}
_ORDINARY = 1.2345
_ORDINARY_RANGE = (1e-6, 80.0)
"""Math functions leave their fast paths at constants outside this range."""


def _number(bits: int) -> float:
    return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])


def _rounded(number: float, modifiers: tuple[str, ...]) -> int:
    bits = float_bits(number)
    nearest = _number(bits)
    outwards = "RP" in modifiers if number > 0 else "RM" in modifiers
    if outwards:
        return bits + (abs(nearest) < abs(number))
    if "RZ" in modifiers or "RP" in modifiers or "RM" in modifiers:
        return bits - (abs(nearest) > abs(number))
    return bits


def _read_float(state: State, operand: Operand) -> int:
    vector = state.plain(operand)
    if isinstance(operand, (RegisterOperand, Constant)):
        if operand.absolute:
            vector &= (_SIGN - 1) * state.ones
        if operand.negated:
            vector ^= _SIGN * state.ones
    return vector


def _apply(state: State, form: Form, function: Callable[..., int], *vectors: int, word: int = 0) -> None:
    if state.doubt & DATA * state.ones or "F64" in form.modifiers or "F16" in form.modifiers:
        raise Unsupported
    state.write(form.results[0], state.threads.map(function, *vectors), word)


def _arithmetic(function: Callable[..., float], sources: int) -> Rule:
    def rule(state: State, form: Form) -> None:
        if len(form.sources) != sources:
            raise Unsupported
        vectors = [_read_float(state, source) for source in form.sources]
        _apply(state, form, lambda *bits: _rounded(function(*map(_number, bits)), form.modifiers), *vectors)

    return rule


def _to_float(state: State, form: Form) -> None:
    def converted(lower: int, upper: int) -> int:
        bits = 64 if form.is_wide else 16 if "U16" in form.modifiers or "S16" in form.modifiers else 32
        value = (upper << 32 | lower) & (1 << bits) - 1
        return _rounded(value - (value >> bits - 1 << bits) * form.is_signed, form.modifiers)

    source = form.sources[0]
    _apply(state, form, converted, state.read(source), state.plain(source, 1) if form.is_wide else 0)


def _to_integer(state: State, form: Form) -> None:
    rounding = next((_ROUNDINGS[modifier] for modifier in form.modifiers if modifier in _ROUNDINGS), round)
    values = 1 << (64 if form.is_wide else 32)
    lowest = -values // 2 * form.is_signed

    def converted(bits: int) -> int:
        number = _number(bits)
        return 0 if math.isnan(number) else rounding(min(max(number, lowest), lowest + values - 1))

    vector = _read_float(state, form.sources[0])
    _apply(state, form, converted, vector)
    if form.is_wide:
        _apply(state, form, lambda bits: converted(bits) >> 32, vector, word=1)


def is_data(form: Form) -> bool:
    """Whether this is plain float work. To follow that would draw whole computations into the slice."""
    if form.opcode == "HFMA2":
        # `HFMA2.MMA R0, -RZ, RZ, 0, 2.38e-07` is how ptxas moves 4 into R0 on an idle pipe.
        return not all(isinstance(f, RegisterOperand) and f.register.number == ZERO for f in form.sources[:2])
    if form.opcode == "MUFU":
        return form.modifiers != ("RCP",)
    if form.opcode not in ("FMUL", "FADD", "FFMA"):
        return False
    return "RZ" not in form.modifiers and all(map(_is_per_lane, form.sources))


def _is_per_lane(operand: Operand) -> bool:
    return isinstance(operand, RegisterOperand) and operand.register.file == "R"


def _half_constant(state: State, form: Form) -> None:
    halves = [source.value for source in form.sources[2:] if isinstance(source, Immediate)]
    if len(halves) != 2 or "BF16_V2" in form.modifiers:
        raise Unsupported
    try:
        state.write(form.results[0], int.from_bytes(struct.pack(">2e", *halves)) * state.ones)
    except OverflowError:
        raise Unsupported from None


def _compare(state: State, form: Form) -> None:
    """Floats are data, but a test for a special case has a usual answer."""
    name = form.modifiers[0]
    limit = form.sources[-1]
    constant = limit.value if isinstance(limit, Immediate) else 0.0
    smallest, largest = _ORDINARY_RANGE
    if name[:2] in ("EQ", "NE", "NA", "NU"):
        holds = name[:2] in ("NE", "NU")
    elif constant and not smallest < abs(constant) < largest:
        holds = (constant > _ORDINARY) == name.startswith("L")
    else:
        vector, state.doubt = state.data(varies=any(map(_is_per_lane, form.sources)))
        write_comparison(state, form, vector & state.ones)
        return
    state.doubt = (UNSURE | RARE) * state.ones
    write_comparison(state, form, state.ones * holds)


def _check_division(state: State, form: Form) -> None:
    state.doubt = (UNSURE | RARE) * state.ones
    state.write(form.results[0], 0)


FLOAT_RULES: dict[str, Rule] = {
    **dict.fromkeys(("I2F", "I2FP"), _to_float),
    **dict.fromkeys(("FSETP", "DSETP"), _compare),
    "F2I": _to_integer,
    "MUFU": _arithmetic(lambda x: 1 / x if x else math.inf, 1),
    "FMUL": _arithmetic(lambda a, b: a * b, 2),
    "FADD": _arithmetic(lambda a, b: a + b, 2),
    "FFMA": _arithmetic(lambda a, b, c: a * b + c, 3),
    "HFMA2": _half_constant,
    "FCHK": _check_division,
}
