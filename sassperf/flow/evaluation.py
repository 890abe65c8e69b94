"""Executes one instruction for the threads of a block."""

from functools import lru_cache
from typing import NamedTuple

from sassperf.flow.doubt import UNSET
from sassperf.flow.floats import FLOAT_RULES, is_data
from sassperf.flow.integers import INTEGER_RULES, Form, Rule
from sassperf.flow.state import State
from sassperf.flow.transfers import STACK_POINTER, TRANSFER_RULES, address_in, words_per_lane
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import Operation
from sassperf.isa.operands import Operand, Register, RegisterOperand, is_predicate

Place = Register | int | str
"""Where a value is kept: a register, a slot of the stack by its offset, or `SHARED_MEMORY`."""
SHARED_MEMORY = "shared"
SHARED_STORES = frozenset({"STS", "ATOMS", "STSM", "LDGSTS"})

_RULES = INTEGER_RULES | FLOAT_RULES | TRANSFER_RULES
_RULES |= {"U" + opcode: rule for opcode, rule in _RULES.items()}
_RESULT_COUNTS = {"STS": 0, "STL": 0, "R2P": 1, "UR2UP": 1, "FCHK": 1}
_RESULT_COUNTS |= dict.fromkeys(("SYNCS", "P2R", "UP2UR", "USETMAXREG"), 1)
_FLOAT_TESTS = ("FSETP", "DSETP", "FCHK")


class Action(NamedTuple):
    """An operation, made ready to execute."""

    rule: Rule | None
    form: Form
    guard: RegisterOperand | None
    reads: tuple[Place, ...]
    """Those that the rule looks at."""
    writes: tuple[Register, ...]


def places_written(operation: Operation) -> tuple[Place, ...]:
    if operation.opcode == "STL":
        return _stack_slots(operation)
    writes = effects_of(operation).writes
    return (*writes, SHARED_MEMORY) if operation.opcode in SHARED_STORES else writes


@lru_cache(maxsize=1 << 15)
def action_of(operation: Operation) -> Action:
    effects = effects_of(operation)
    count = _result_count(operation)
    inputs = operation.operands[count:]
    sources = tuple([operand for operand in inputs if not is_predicate(operand)])
    predicates = tuple([operand for operand in inputs if is_predicate(operand)])
    form = Form(operation.opcode, operation.modifiers, operation.operands[:count], sources, predicates)
    rule = None if is_data(form) else _RULES.get(operation.opcode)
    reads: tuple[Place, ...] = effects.reads
    if rule is None or operation.opcode in _FLOAT_TESTS or operation.opcode == "SYNCS":
        reads = tuple(register for register in effects.reads if register.file in ("P", "UP"))
    elif operation.opcode == "LDL":
        reads += _stack_slots(operation)
    elif operation.opcode == "LDS":
        reads += (SHARED_MEMORY,)
    return Action(rule, form, operation.guard, reads, effects.writes)


def execute(state: State, action: Action, mask: int) -> None:
    state.doubt = state.guard_doubt = 0
    if action.guard:
        passing, state.guard_doubt = state.predicate(action.guard)
        if action.form.opcode == "SYNCS":
            # A try for the next stage is skipped only in a loop's last trip.
            passing, state.guard_doubt = passing | state.guard_doubt & state.ones, 0
        mask &= passing
        if not mask and not state.guard_doubt:
            return
    state.active = mask
    if action.form.opcode in SHARED_STORES and action.form.opcode != "STS":
        state.shared.clear()
    if action.rule:
        try:
            action.rule(state, action.form)
        except (ValueError, IndexError):
            _write_data(state, action)
    else:
        _write_data(state, action)


def _write_data(state: State, action: Action) -> None:
    unset = state.doubt & UNSET * state.ones
    for register in action.writes:
        vector, doubt = state.data(varies=register.file in ("R", "P"), seed=register.number)
        if register.file in ("P", "UP"):
            vector &= state.ones
        state.assign(register, (vector, doubt | unset))


def _result_count(operation: Operation) -> int:
    operands: tuple[Operand, ...] = operation.operands
    if operation.opcode in _RESULT_COUNTS or not operands:
        return _RESULT_COUNTS.get(operation.opcode, 0)
    if operation.opcode in ("VOTE", "VOTEU"):
        return len(operands) - 1
    if is_predicate(operands[0]):
        return 3 if "MNMX" in operation.opcode else 2
    count = 1
    while count < len(operands) and is_predicate(operands[count]):
        count += 1
    return count


def _stack_slots(operation: Operation) -> tuple[Place, ...]:
    address = address_in(operation.operands)
    if address is None or address.base != STACK_POINTER:
        return ()
    return tuple(address.offset + 4 * word for word in words_per_lane(operation.modifiers))
