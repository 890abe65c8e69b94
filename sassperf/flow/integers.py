"""What the integer instructions compute. Each serves its uniform twin too."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from sassperf.flow.doubt import BOUND, MASK, STAND_IN
from sassperf.flow.inputs import Value
from sassperf.flow.state import State, Unsupported
from sassperf.flow.threads import WORD, select, signed, widen
from sassperf.isa.operands import ZERO, Immediate, Operand, RegisterOperand, is_predicate

_UNSIGNED = frozenset({"U16", "U32", "U64"})


class Form(NamedTuple):
    """An operation's operands by role."""

    opcode: str
    modifiers: tuple[str, ...]
    results: tuple[Operand, ...]
    sources: tuple[Operand, ...]
    predicates: tuple[Operand, ...]
    """The sources that are predicates."""

    @property
    def is_wide(self) -> bool:
        return "64" in self.modifiers or "U64" in self.modifiers or "S64" in self.modifiers

    @property
    def is_signed(self) -> bool:
        return _UNSIGNED.isdisjoint(self.modifiers)


Rule = Callable[[State, Form], None]


def literal(operand: Operand) -> int:
    if isinstance(operand, Immediate) and isinstance(operand.value, int):
        return operand.value
    if isinstance(operand, RegisterOperand) and operand.register.number == ZERO:
        return 0
    raise Unsupported


def _move(state: State, form: Form) -> None:
    source = form.sources[0]
    pair = form.is_wide or (form.opcode == "CS2R" and "32" not in form.modifiers)
    for word in range(2 if pair else 1):
        state.write(form.results[0], state.plain(source, word), word)


def _carries_in(state: State, form: Form) -> int:
    return sum(map(state.test, form.predicates)) if form.predicates else 0


def _write_sum(state: State, form: Form, total: int) -> None:
    """Two carry predicates count up to two between them."""
    result, *carries = form.results
    state.write(result, total & state.words)
    if carries:
        twice = total >> 33 & state.ones
        for carry, mask in zip(carries, (total >> 32 & state.ones | twice, twice), strict=False):
            state.write(carry, mask)


def _add(state: State, form: Form) -> None:
    total = sum(map(state.addend, form.sources)) + _carries_in(state, form)
    if form.is_wide:
        lower_doubt = state.doubt
        upper = sum(state.addend(source, 1) for source in form.sources) + (total >> 32 & state.words)
        state.write(form.results[0], upper & state.words, 1)
        state.doubt = lower_doubt
    _write_sum(state, form, total)


def _multiply_add(state: State, form: Form) -> None:
    threads, words = state.threads, state.words
    left, right, addend = form.sources
    if "MOV" in form.modifiers:
        state.write(form.results[0], state.read(addend))
        return
    (a, a_doubt), (b, b_doubt) = state.read_apart(left), state.read_apart(right)
    state.note_scaling(a, b_doubt)
    state.note_scaling(b, a_doubt)
    product = threads.product(a, b)
    lower = (product & words) + state.addend(addend)
    if "WIDE" not in form.modifiers and "HI" not in form.modifiers:
        _write_sum(state, form, lower + _carries_in(state, form))
        return
    if "WIDE" in form.modifiers:
        lower += _carries_in(state, form)
    lower_doubt = state.doubt
    upper = product >> 32 & words
    if form.is_signed:
        excess = (threads.signs(a) & b) + (threads.signs(b) & a) & words
        upper = upper + (excess ^ words) + state.ones & words
    upper += state.addend(addend, 1) + (lower >> 32 & words)
    if "HI" in form.modifiers:
        _write_sum(state, form, upper + _carries_in(state, form))
        return
    result, *carries = form.results
    state.write(result, upper & words, 1)
    for carry in carries:
        state.write(carry, upper >> 32 & state.ones)
    state.doubt = lower_doubt
    state.write(result, lower & words)


def _window(lower: int, upper: int, fill: int, first_bit: int, words: int) -> int:
    """32 bits of a 64-bit value that has zeros below it and `fill` above."""
    if first_bit <= -32:
        return 0
    parts = (0, lower, upper, fill, fill, fill)
    index = first_bit // 32 + 1
    return (parts[index + 1] << 32 | parts[index]) >> first_bit % 32 & words


def _shift_add(state: State, form: Form) -> None:
    shifted, base, *rest, count = form.sources
    lower = state.plain(shifted)
    is_upper = "HI" in form.modifiers
    upper = state.plain(rest[0]) if rest else state.threads.signs(lower) if "SX32" in form.modifiers else 0
    term = _window(lower, upper, 0, 32 * is_upper - literal(count) % 32, state.words)
    if isinstance(shifted, RegisterOperand) and (shifted.negated or shifted.inverted):
        term = (term ^ state.words) + state.ones * shifted.negated
    _write_sum(state, form, term + state.addend(base) + _carries_in(state, form))


def _funnel_shift(state: State, form: Form) -> None:
    modifiers = form.modifiers
    lower, upper = state.read(form.sources[0]), state.read(form.sources[-1])
    _, count_operand, _ = form.sources
    counts, doubt = state.read_apart(count_operand)
    state.note_scaling(lower | upper, doubt)
    fill = state.threads.signs(upper) if "S32" in modifiers or "S64" in modifiers else 0
    width = 64 if form.is_wide else 32

    def shifted(lower: int, upper: int, fill: int, count: int, words: int = WORD) -> int:
        count = count % width if "W" in modifiers else min(count, width)
        first_bit = (32 if "HI" in modifiers else 0) + (-count if "L" in modifiers else count)
        return _window(lower, upper, fill, first_bit, words)

    count = state.threads.uniform(counts)
    if count is None:
        state.write(form.results[0], state.threads.map(shifted, lower, upper, fill, counts))
    else:
        state.write(form.results[0], shifted(lower, upper, fill, count, state.words))


@lru_cache(maxsize=256)
def _monomials(table: int) -> tuple[int, ...]:
    """A truth table as an XOR of ANDs. Bits 4, 2 and 1 of each stand for the three inputs."""
    return tuple(m for m in range(8) if sum(table >> row & 1 for row in range(8) if row & m == row) % 2)


def truth_table(table: int, a: int, b: int, c: int, true: int) -> int:
    result = 0
    for monomial in _monomials(table):
        term = a if monomial & 4 else true
        if monomial & 2:
            term &= b
        if monomial & 1:
            term &= c
        result ^= term
    return result


def _logic(state: State, form: Form) -> None:
    a, b, c, table_operand = form.sources
    table, inputs = literal(table_operand), [state.read_apart(a), state.read_apart(b), state.read_apart(c)]
    vector = truth_table(table, inputs[0][0], inputs[1][0], inputs[2][0], state.words)
    if state.doubt:
        vector = _with_lanes_kept(state, table, inputs, vector)
    state.write(form.results[-1], vector)
    if len(form.results) == 2:
        mask = state.threads.nonzero(vector)
        for predicate in form.predicates:
            mask = mask & state.test(predicate) if "PAND" in form.modifiers else mask | state.test(predicate)
        state.write(form.results[0], mask)


def _with_lanes_kept(state: State, table: int, inputs: list[Value], vector: int) -> int:
    """An aligned stand-in makes a bad mask: `index & parameter` would be the same in every lane."""
    differences = state.threads.lane_differences
    for place, (value, doubt) in enumerate(inputs):
        if doubt and not differences(value):
            values = [each[0] for each in inputs]
            values[place] |= (STAND_IN - 1) * state.ones
            kept = truth_table(table, values[0], values[1], values[2], state.words)
            if differences(kept) & ~differences(vector):
                state.doubt |= (doubt & state.ones) * MASK
                return kept if value == STAND_IN * state.ones else vector
    return vector


def _relation(state: State, name: str, a: int, b: int, is_signed: bool) -> int:
    threads = state.threads
    if name in ("EQ", "NE"):
        mask = threads.nonzero(a ^ b)
    elif name in ("LT", "GE"):
        mask = threads.below(a, b, is_signed)
    elif name in ("GT", "LE"):
        mask = threads.below(b, a, is_signed)
    else:
        raise Unsupported
    return mask ^ state.ones if name in ("EQ", "GE", "LE") else mask


def _compare(state: State, form: Form) -> None:
    name = form.modifiers[0]
    left, right = form.sources
    a, b = state.read(left), state.read(right)
    lower = state.test(form.predicates[-1]) if "EX" in form.modifiers else None
    if form.is_wide:
        lower = _relation(state, name, a, b, is_signed=False)
        a, b = state.plain(left, 1), state.plain(right, 1)
    mask = _relation(state, name, a, b, form.is_signed)
    if lower is not None:
        mask = select(state.threads.nonzero(a ^ b), mask, lower)
    if state.doubt and name not in ("EQ", "NE"):
        state.doubt |= (state.doubt & state.ones) * BOUND
    write_comparison(state, form, mask)


def write_comparison(state: State, form: Form, mask: int) -> None:
    """The outcome and its inverse, each combined with a further predicate."""
    ones, doubt = state.ones, state.doubt
    other, other_doubt = state.predicate(form.predicates[0]) if form.predicates else (ones, 0)
    for result, outcome in zip(form.results, (mask, mask ^ ones), strict=False):
        if isinstance(result, RegisterOperand) and result.register.number == ZERO:
            continue
        if "XOR" in form.modifiers:
            outcome, state.doubt = outcome ^ other, doubt | other_doubt
        elif "OR" in form.modifiers:
            outcome, state.doubt = state.conjunction((outcome ^ ones, doubt), (other ^ ones, other_doubt))
            outcome ^= ones
        else:
            outcome, state.doubt = state.conjunction((outcome, doubt), (other, other_doubt))
        state.write(result, outcome)


def _select(state: State, form: Form) -> None:
    chosen, other = form.sources
    (predicate,) = form.predicates
    mask, doubt = state.predicate(predicate)
    for word in range(2 if form.is_wide else 1):
        state.doubt = 0
        a, a_doubt = state.plain(chosen, word), state.doubt
        state.doubt = 0
        b = state.plain(other, word)
        state.doubt = select(mask, a_doubt, state.doubt) | doubt
        state.write(form.results[0], select(mask, a, b), word)


def _extreme(state: State, form: Form) -> None:
    if form.is_wide or any("16" in modifier for modifier in form.modifiers) or not form.predicates:
        raise Unsupported
    values = [state.read(source) for source in form.sources]
    if form.opcode == "VIADDMNMX":
        values[:2] = [sum(values[:2]) & state.words]
    maximum = state.test(form.predicates[0]) ^ state.ones
    best = values[0]
    for value in values[1:]:
        best = select(state.threads.below(value, best, form.is_signed) ^ maximum, value, best)
    if "RELU" in form.modifiers:
        best &= ~state.threads.signs(best)
    state.write(next(r for r in form.results if not is_predicate(r)), best)


def _permute(state: State, form: Form) -> None:
    if form.modifiers:
        raise Unsupported
    lower, selector, upper = (state.read(source) for source in form.sources)

    def permuted(lower: int, upper: int, selector: int, ones: int = 1) -> int:
        both, result = upper << 32 | lower, 0
        for place in range(4):
            choice = selector >> 4 * place
            byte = both >> 8 * (choice & 7) & 0xFF * ones
            result |= ((byte >> 7 & ones) * 0xFF if choice & 8 else byte) << 8 * place
        return result

    uniform = state.threads.uniform(selector)
    if uniform is None:
        state.write(form.results[0], state.threads.map(permuted, lower, upper, selector))
    else:
        state.write(form.results[0], permuted(lower, upper, uniform, state.ones))


def _extend(form: Form, value: int, bits: int) -> int:
    bits = bits % 32 if "W" in form.modifiers else min(bits, 32)
    value &= (1 << bits) - 1
    return value - (value >> bits - 1 << bits) if form.is_signed and bits else value


def _leading_one(form: Form, value: int) -> int:
    place = (signed(value) ^ -(value >> 31) if form.is_signed else value).bit_length() - 1
    return 31 - place if "SH" in form.modifiers and place >= 0 else place


def _each_lane(function: Callable[..., int], sources: int) -> Rule:
    def rule(state: State, form: Form) -> None:
        if len(form.sources) != sources:
            raise Unsupported
        vectors = [state.read(source) for source in form.sources]
        state.write(form.results[0], state.threads.map(lambda *values: function(form, *values), *vectors))

    return rule


def _predicate_logic(state: State, form: Form) -> None:
    (a, a_doubt), (b, b_doubt), (c, c_doubt) = map(state.predicate, form.predicates)
    ones, doubt = state.ones, a_doubt | b_doubt | c_doubt
    for result, operand in zip(form.results, form.sources, strict=False):
        table = literal(operand)
        mask = truth_table(table, a, b, c, ones)
        # The result is unsure only where another value of an unsure input would change it.
        unsure = 0
        for flip in range(1, 8 if doubt else 0):
            flipped = a ^ a_doubt * (flip >> 2), b ^ b_doubt * (flip >> 1 & 1), c ^ c_doubt * (flip & 1)
            unsure |= (truth_table(table, *flipped, ones) ^ mask) & ones
        state.doubt = doubt & widen(unsure)
        state.write(result, mask)


INTEGER_RULES: dict[str, Rule] = {
    **dict.fromkeys(("MOV", "MOV32I", "S2R", "S2UR", "CS2R", "CS2UR"), _move),
    **dict.fromkeys(("IADD3", "IADD", "IADD32I", "VIADD"), _add),
    **dict.fromkeys(("IMNMX", "VIMNMX", "VIMNMX3", "VIADDMNMX"), _extreme),
    "SEL": _select,
    "IMAD": _multiply_add,
    "LEA": _shift_add,
    "SHF": _funnel_shift,
    "LOP3": _logic,
    "PLOP3": _predicate_logic,
    "ISETP": _compare,
    "PRMT": _permute,
    "SGXT": _each_lane(_extend, 2),
    "FLO": _each_lane(_leading_one, 1),
    "IABS": _each_lane(lambda _, value: abs(signed(value)), 1),
    "POPC": _each_lane(lambda _, value: value.bit_count(), 1),
    "BREV": _each_lane(lambda _, value: int(f"{value:032b}"[::-1], 2), 1),
    "BMSK": _each_lane(lambda _, first, bits: (1 << min(bits, 32)) - 1 << min(first, 32), 2),
}
