"""How many threads a block must have, where the code gives its warps different jobs."""

from dataclasses import replace

from sassperf.cfg.loops import Loop, find_loops
from sassperf.core.code import Code
from sassperf.core.setup import Setup
from sassperf.core.steps import WARP_SIZE
from sassperf.isa.instruction import Operation
from sassperf.isa.kernel import Kernel
from sassperf.isa.matrix import is_matrix
from sassperf.isa.operands import Immediate
from sassperf.isa.properties import opcodes

_MOST_THREADS = 1024
_WARPGROUP = 128
_REGISTERS = 65536
_BARRIERS, _BUDGETS = opcodes("barrier"), opcodes("register_budget")
_TELLING = _BARRIERS | _BUDGETS | opcodes("mbarrier_other")


def smallest_block(kernel: Kernel, setup: Setup | None = None) -> int | None:
    """The fewest threads along x that fill the named barriers and every role; None if the code sets none.

    `setup` gives parameters and branches. Its block is not used.
    """
    operations = [each.operation for each in kernel.instructions if each.operation.opcode in _TELLING]
    counts = [_numbers(operation)[1:2] for operation in operations if operation.opcode in _BARRIERS]
    threads = max((count[0] for count in counts if count), default=0)
    if threads or any(operation.opcode not in _BARRIERS for operation in operations):
        for_roles = _threads_for_roles(kernel, setup or Setup(), operations)
        # Register budgets settle it: a barrier counts a warp twice if it arrives early and waits later.
        budgeted = for_roles and any(operation.opcode in _BUDGETS for operation in operations)
        threads = for_roles if budgeted else max(threads, for_roles)
    return min(threads, kernel.resources.max_threads or _MOST_THREADS) or None


def _threads_for_roles(kernel: Kernel, setup: Setup, operations: list[Operation]) -> int:
    loops = find_loops(kernel)
    if not loops:
        return 0
    code = Code(kernel, replace(setup, block=(_MOST_THREADS, 1, 1)))
    all_warps = _MOST_THREADS // WARP_SIZE
    threads, busy = 0, set[int]()
    # Each role is known by its hottest loop.
    for loop in loops:
        warps = code.arrivals(loop).warps
        if len(busy or warps) in (0, all_warps):
            break
        if not warps or not busy.isdisjoint(warps):
            continue
        busy.update(warps)
        if all_warps - 1 in warps:
            threads = max(threads, _with_open_role(min(warps), _takes_warpgroups(loop), operations))
        else:
            threads = max(threads, (max(warps) + 1) * WARP_SIZE)
    return threads


def _takes_warpgroups(loop: Loop) -> bool:
    """Tensor work and reads of tensor memory are spread over the four schedulers; copies take one warp."""
    return any(
        is_matrix(each.operation) or each.operation.opcode in opcodes("tensor_memory_load")
        for each in loop.instructions
    )


def _with_open_role(first_warp: int, takes_warpgroups: bool, operations: list[Operation]) -> int:
    """A role that takes all the warps from one on: as many as the registers that it asks for allow."""
    before = first_warp * WARP_SIZE
    budgets = [_numbers(operation) for operation in operations if operation.opcode in _BUDGETS]
    registers = [budget[0] for budget in budgets if budget and budget[0] > 0]
    if not registers:
        return before + (_WARPGROUP if takes_warpgroups else WARP_SIZE)
    before = -(-before // _WARPGROUP) * _WARPGROUP
    if not takes_warpgroups or len(set(registers)) == 1:
        return before + _WARPGROUP
    groups = (_REGISTERS - before * min(registers)) // (max(registers) * _WARPGROUP)
    return before + max(groups, 1) * _WARPGROUP


def _numbers(operation: Operation) -> list[int]:
    values = (operand.value for operand in operation.operands if isinstance(operand, Immediate))
    return [value for value in values if isinstance(value, int)]
