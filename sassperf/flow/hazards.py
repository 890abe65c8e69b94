"""What the compiler knows of each instruction when it sets control words."""

from collections.abc import Sequence
from typing import NamedTuple

from sassperf.isa.effects import Effects, effects_of
from sassperf.isa.instruction import Instruction, Operation
from sassperf.isa.opcodes import Queue, opcode_table
from sassperf.machine.model import Gpu, InstructionTiming

LONGEST_STALL = 15

_UNKNOWN = InstructionTiming("alu", interval=2, latency=4)
_LEAVES = frozenset({"BRA", "JMP", "EXIT", "RET", "KILL", "CALL", "BRX", "BRXU", "JMX", "JMXU"})
_INDIRECT = frozenset({"BRX", "BRXU", "JMX", "JMXU"})


class Profile(NamedTuple):
    operation: Operation
    effects: Effects
    timing: InstructionTiming
    queue: Queue | None
    """None if stall counts, and not scoreboards, protect its registers."""


class Run(NamedTuple):
    """Instructions that are entered only at the first and left only at the last."""

    positions: range
    successors: tuple[int, ...]
    """The first positions of the runs that can follow."""


def profiles_of(instructions: Sequence[Instruction], gpu: Gpu) -> list[Profile]:
    distinct = {
        operation: _profile(operation, gpu) for operation in {each.operation for each in instructions}
    }
    return [distinct[instruction.operation] for instruction in instructions]


def _profile(operation: Operation, gpu: Gpu) -> Profile:
    timing = gpu.timing_of(operation) or _UNKNOWN
    queue = opcode_table().queues.get(operation.opcode)
    if queue is None and timing.latency > LONGEST_STALL and timing.pipe != "tensor":
        queue = Queue(timing.pipe, in_order=timing.pipe == "fp64")
    return Profile(operation, effects_of(operation), timing, queue)


def runs_of(instructions: Sequence[Instruction]) -> list[Run]:
    position_of = {instruction.address: n for n, instruction in enumerate(instructions)}
    jumps = {
        n: position_of.get(-1 if instruction.target is None else instruction.target)
        for n, instruction in enumerate(instructions)
        if instruction.operation.opcode in _LEAVES
    }
    ends = {n + 1 for n in jumps} | {target for target in jumps.values() if target} | {len(instructions)}
    runs, start = [], 0
    for end in sorted(ends):
        target = jumps.get(end - 1)
        goes_on = end < len(instructions) and _can_go_on(instructions[end - 1].operation)
        runs.append(Run(range(start, end), (end,) * goes_on + (() if target is None else (target,))))
        start = end
    return runs


def _can_go_on(operation: Operation) -> bool:
    if operation.opcode not in _LEAVES or operation.opcode in _INDIRECT or operation.opcode == "CALL":
        return True
    effects = effects_of(operation)
    return effects.guarded or any(register.file != "R" for register in effects.reads)
