"""What an operation reads and writes, from the roles in arch_tables/opcodes.toml."""

from functools import lru_cache
from typing import NamedTuple

from sassperf.isa.instruction import Operation
from sassperf.isa.matrix import fragment_registers
from sassperf.isa.opcodes import Role, ScalarWork, opcode_table
from sassperf.isa.operands import (
    ZERO,
    Address,
    Constant,
    Descriptor,
    Immediate,
    Name,
    Operand,
    Register,
    RegisterFile,
    RegisterOperand,
    is_predicate,
)
from sassperf.isa.properties import bytes_per_lane, opcodes

_SLOTS = {"a": 0, "o": 0, "b": 1, "c": 2, "x": 2}
_LEFT_OVER = Role("x")
_GUESS = (Role("d", "size"), Role("p"), Role("p"), Role("a"), Role("b"), Role("c"))
_GUESS_FOR_COMPARISON = (Role("p"), Role("p"), Role("a"), Role("b"), Role("c"))
_PREDICATE_FILES: dict[str, RegisterFile] = {"PR": "P", "UPR": "UP"}
_PREDICATES = 7
_TEXEL_WIDTHS = ("texels", "more-texels")
_DESCRIPTOR_REGISTERS = {"desc": 2, "gdesc": 2}
_TMEM_REGISTERS = {"16dp128bit": 2, "16dp256bit": 4}


class SlotRead(NamedTuple):
    """One source operand in the R file."""

    slot: int
    """0, 1 or 2 for A, B or C. Sparsity metadata and scale factors follow in slot C."""
    registers: tuple[int, ...]
    reuse: bool


class Effects(NamedTuple):
    """Pairs and quads are expanded. RZ, URZ, PT and UPT never appear."""

    reads: tuple[Register, ...]
    """The guard included."""
    writes: tuple[Register, ...]
    slots: tuple[SlotRead, ...]
    known: bool
    """False if the opcode is not in the table, and its roles were guessed."""
    guarded: bool
    """The writes may not happen, so the registers may keep their values."""
    results: int
    """How many of the leading operands are written."""


class _Form:
    """The roles of a mnemonic's operands. It compares by identity, which makes it a cheap key."""

    def __init__(self, opcode: str, modifiers: tuple[str, ...], is_comparison: bool) -> None:
        self.opcode, self.modifiers = opcode, modifiers
        listed = opcode_table().roles.find(opcode, modifiers)
        self.known = listed is not None
        # Nearly every opcode has its results first.
        self.roles = listed if listed is not None else _GUESS_FOR_COMPARISON if is_comparison else _GUESS
        self.is_contextual = any(role.kind == "w" or role.width in _TEXEL_WIDTHS for role in self.roles)
        """Which registers an operand stands for depends on the other operands."""


_Use = tuple[int, bool, tuple[Register, ...], SlotRead | None]
"""Of one operand: the number of the next free role, whether it is written, its registers and its slot."""

_form = lru_cache(maxsize=1 << 12)(_Form)


@lru_cache(maxsize=1 << 16)
def effects_of(operation: Operation) -> Effects:
    operands = operation.operands
    form = _form(operation.opcode, operation.modifiers, False)
    if not form.known and operands and is_predicate(operands[0]):
        form = _form(operation.opcode, operation.modifiers, True)
    reads: tuple[Register, ...] = ()
    writes: tuple[Register, ...] = ()
    slots: tuple[SlotRead, ...] = ()
    results = free = 0
    for operand in operands:
        # Few texts repeat as often as their parts do, so the parts are looked up without the others.
        others = operands if form.is_contextual or type(operand) is Name else ()
        free, is_written, registers, slot = _use(form, free, operand, others)
        if is_written:
            writes += registers
            results += 1
        else:
            reads += registers
            if slot:
                slots += (slot,)
    guard = operation.guard
    guarded = guard is not None and (guard.inverted or guard.register.number != ZERO)
    if guard is not None and guard.register.number != ZERO:
        reads += (guard.register,)
    elif guarded:
        writes = ()  # `@!PT` never executes.
    if results > 1:
        writes = tuple(dict.fromkeys(writes))
    return tuple.__new__(Effects, (tuple(dict.fromkeys(reads)), writes, slots, form.known, guarded, results))


def constant_bytes(operation: Operation, constant: Constant) -> int:
    """How many bytes of its bank an operand reads."""
    if operation.opcode in opcodes("constant_load"):
        return bytes_per_lane(operation)
    form, free = _form(operation.opcode, operation.modifiers, False), 0
    for operand in operation.operands[: operation.operands.index(constant) + 1]:
        free = _use(form, free, operand, operation.operands)[0]
    role = form.roles[free - 1] if free <= len(form.roles) else _LEFT_OVER
    return 8 if "F32x2" in constant.suffixes else 4 * _width(form, operation.operands, role)


def scalar_work_of(operation: Operation) -> ScalarWork | None:
    """A lane's multiply-adds. A product with RZ is none: ptxas uses such an HFMA2 as a move."""
    for factor in operation.operands[1:3]:
        if isinstance(factor, RegisterOperand) and factor.register.number == ZERO:
            return None
    return _scalar_work(operation.opcode, operation.modifiers)


@lru_cache(maxsize=1 << 12)
def _scalar_work(opcode: str, modifiers: tuple[str, ...]) -> ScalarWork | None:
    return opcode_table().scalar_work.find(opcode, modifiers)


@lru_cache(maxsize=1 << 17)
def _use(form: _Form, free: int, operand: Operand, operands: tuple[Operand, ...]) -> _Use:
    """The operand takes the first role that fits it, from the one numbered `free` on."""
    roles = form.roles
    while free < len(roles) and not _fits(roles[free], operand):
        free += 1
    role = roles[free] if free < len(roles) else _LEFT_OVER
    registers = _registers(form, operands, role, operand)
    if role.kind in "dp":
        return free + 1, True, registers, None
    numbers = tuple([number for file, number in registers if file == "R"])
    reuse = isinstance(operand, RegisterOperand) and operand.reuse
    return free + 1, False, registers, SlotRead(_SLOTS.get(role.kind, 2), numbers, reuse) if numbers else None


def _fits(role: Role, operand: Operand) -> bool:
    if role.kind == "p":
        return is_predicate(operand)
    if role.kind not in "do":
        return True
    if isinstance(operand, Name):
        return operand.text in _PREDICATE_FILES
    return isinstance(operand, RegisterOperand) and not is_predicate(operand)


def _registers(
    form: _Form, operands: tuple[Operand, ...], role: Role, operand: Operand
) -> tuple[Register, ...]:
    # Most operands are registers, and a class pattern is several times slower than this test.
    if isinstance(operand, RegisterOperand):
        register = operand.register
        if register.file in ("R", "UR"):
            return _run(register, 2 if "F32x2" in operand.suffixes else _width(form, operands, role))
        return () if register.file == "SB" else _run(register, 1)
    match operand:
        case Immediate():
            return ()
        case Address():
            return _address_registers(operand, _width(form, operands, role))
        case Constant(bank, _, index):
            return _run(bank if isinstance(bank, Register) else None, 2) + _run(index, 1)
        case Descriptor(kind, start) if role.kind != "w":
            return _run(start, _DESCRIPTOR_REGISTERS.get(kind, 1))
        case Descriptor(_, start):
            # A's descriptor and then B's. The first pair is not read when A is in registers.
            return _run(start, 4) if operand is operands[1] else _run(start, 4)[2:]
        case Name(text) if text in _PREDICATE_FILES:
            mask = _last_integer(operands, default=-1)
            return tuple(Register(_PREDICATE_FILES[text], n) for n in range(_PREDICATES) if mask >> n & 1)
    return ()


@lru_cache(maxsize=1 << 12)
def _run(first: Register | None, count: int) -> tuple[Register, ...]:
    if first is None or first.number == ZERO:
        return ()
    return tuple(Register(first.file, first.number + n) for n in range(count))


def _address_registers(address: Address, width: int) -> tuple[Register, ...]:
    # Before sm_80 a 64-bit base has no suffix: the `.E` of the opcode says it.
    base_width = 2 if "64" in address.suffixes else 1 if "U32" in address.suffixes else width
    return _run(address.base, base_width) + _run(address.uniform, width) + _run(address.descriptor, 2)


def _last_integer(operands: tuple[Operand, ...], default: int) -> int:
    last = operands[-1]
    return last.value if isinstance(last, Immediate) and isinstance(last.value, int) else default


def _width(form: _Form, operands: tuple[Operand, ...], role: Role) -> int:
    if isinstance(role.width, int):
        return role.width
    if role.width in _TEXEL_WIDTHS:
        # The last operand masks the channels; two go to one register pair and the rest to another.
        channels = _last_integer(operands, default=0xF).bit_count()
        return min(channels, 2) if role.width == "texels" else channels - 2
    return _width_by_modifiers(form.opcode, form.modifiers, role.width)


@lru_cache(maxsize=1 << 12)
def _width_by_modifiers(opcode: str, modifiers: tuple[str, ...], rule: str) -> int:
    if rule in ("A", "B", "C"):
        return fragment_registers(opcode, modifiers)["ABC".index(rule)]
    if rule == "tmem":
        repeats = next((2**n for n in range(8) if f"x{2**n}" in modifiers), 1)
        return repeats * next((_TMEM_REGISTERS[m] for m in modifiers if m in _TMEM_REGISTERS), 1)
    by_modifier = opcode_table().widths[rule]
    return max((by_modifier.get(modifier, 1) for modifier in modifiers), default=1)
