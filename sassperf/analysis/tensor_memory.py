"""What a block's use of tensor memory means for the other blocks of its SM."""

from collections.abc import Iterator
from typing import NamedTuple

from sassperf.assumptions import Assumption
from sassperf.cfg.definitions import Definitions
from sassperf.cfg.graph import BasicBlock, reachable
from sassperf.cfg.program import Program, program_of
from sassperf.isa.instruction import Instruction
from sassperf.isa.kernel import Kernel
from sassperf.isa.operands import Immediate, RegisterOperand
from sassperf.isa.properties import opcodes, semantic_of

_UNIT = 32
"""The columns that one bit of the SM's map stands for."""
_UNKNOWN = Assumption(
    "resource-unknown", "the columns of tensor memory are no constant, and are taken not to limit the blocks"
)


class TensorMemory(NamedTuple):
    columns: int = 0
    """That a block allocates, as far as they are known."""
    keeps_permit: bool = False
    """No further block starts on an SM until those that it has call `tcgen05.relinquish_alloc_permit`."""
    guesses: tuple[Assumption, ...] = ()


NO_TENSOR_MEMORY = TensorMemory()


def tensor_memory_of(kernel: Kernel) -> TensorMemory:
    stated, allocating = kernel.resources.tensor_memory, opcodes("tensor_memory_allocation")
    if not any(each.operation.opcode in allocating for each in kernel.instructions):
        return TensorMemory(stated or 0)
    program = program_of(kernel)
    sizes = [stated] if stated else list(_sizes(program))
    keeps_permit = bool(sizes) and not kernel.fragment and not _relinquishes_early(program)
    guesses = (_UNKNOWN,) if None in sizes and not keeps_permit else ()
    return TensorMemory(sum(filter(None, sizes)), keeps_permit, guesses)


def is_allocation(instruction: Instruction) -> bool:
    operation = instruction.operation
    return operation.opcode in opcodes("tensor_memory_allocation") and semantic_of(operation) == "succeed"


def _sizes(program: Program) -> Iterator[int | None]:
    definitions = Definitions(program)
    tries = [index for index in definitions.block_of if is_allocation(program.instructions[index])]
    # ptxas takes the first try out of the loop that waits for free columns.
    waits = {block for cycle in program.cycles if cycle.is_wait for block in cycle.blocks}
    for index in [each for each in tries if definitions.block_of[each] in waits] or tries:
        size = definitions.operations[index].operands[-1]
        writers = definitions.reaching(index, size.register) if isinstance(size, RegisterOperand) else ()
        moves = [definitions.operations[each] for each in writers]
        units = {each.operands[-1] if each.opcode in opcodes("copy") else None for each in moves}
        known = units.pop() if len(units) == 1 else None
        yield _UNIT * int(known.value) if isinstance(known, Immediate) else None


def _relinquishes_early(program: Program) -> bool:
    """On some path, before the block's work in tensor memory."""

    def works(block: BasicBlock) -> bool:
        commits = any(semantic_of(each.operation) == "mma_commit" for each in block.instructions)
        return commits or block.has(opcodes("tensor_memory_load"))

    later = (each for block in program.blocks if works(block) for each in block.successors)
    late = reachable(later, lambda block: filter(None, (*block.successors, block.callee)))
    return any(block.has(opcodes("permit_release")) and block not in late for block in program.blocks)
