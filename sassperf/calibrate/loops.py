"""A probe's loop as sassperf reads and predicts it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from statistics import median_low

from sassperf.analysis.steady import SteadyLoop
from sassperf.calibrate.assembler import INPUT
from sassperf.calibrate.probe import ANY_MATRIX
from sassperf.cfg.loops import find_loops
from sassperf.core.code import Code
from sassperf.core.runs import Placement, Run
from sassperf.core.setup import Setup
from sassperf.errors import InputError
from sassperf.isa.instruction import INSTRUCTION_BYTES, Instruction, Operation
from sassperf.isa.matrix import matrix_of
from sassperf.machine.model import Gpu
from sassperf.options import MemoryLevel
from sassperf.readers.listing import read_listing

_OVERHEAD = 16
"""The most instructions that a loop of one instruction may spend on counting, branching and waiting."""


class ProbeLoop:
    def __init__(self, listing: str, warps: int, memory: MemoryLevel = "l1", input: str = INPUT) -> None:
        kernel = next(read_listing(listing, input), InputError(input, "a listing is empty"))
        if isinstance(kernel, InputError):
            raise kernel
        loops = find_loops(kernel)
        if not loops or any(instruction.control is None for instruction in kernel.instructions):
            raise InputError(input, f"the listing of {kernel.name} lacks its loop or its control words")
        self._kernel, self._loop, self._warps, self._memory = kernel, loops[0], warps, memory

    def subjects(self, pattern: str) -> list[Instruction]:
        """The instructions that match the pattern, if the loop is made of them; else none."""
        body = self._loop.instructions
        found = [each for each in body if _matches(each.operation, pattern)]
        # Stall counts too long for one control word are spread over fillers.
        working = [each for each in body if each.operation.opcode != "NOP" and not each.operation.guard]
        return found if len(working) - len(found) <= _OVERHEAD else []

    def scheduled_distance(self, chain: Sequence[Instruction]) -> int:
        """The stall counts from one of these instructions to the next."""
        stalls = {each.address: each.control.stall for each in self._loop.instructions if each.control}
        return median_low(
            sum(stalls[address] for address in range(first.address, second.address, INSTRUCTION_BYTES))
            for first, second in pairwise(chain)
        )

    @cached_property
    def _code(self) -> Code:
        return Code(self._kernel, Setup((32 * self._warps, 1, 1), shape_known=True))

    def predict(self, gpu: Gpu) -> float:
        run = Run(self._code, gpu, Placement(1, 1, 1, True, self._memory), self._loop)
        return SteadyLoop(run, self._loop).iteration.timing.cycles


def _matches(operation: Operation, pattern: str) -> bool:
    if pattern == ANY_MATRIX:
        return matrix_of(operation) is not None
    opcode, *modifiers = pattern.split(".")
    return operation.opcode == opcode and set(modifiers) <= set(operation.modifiers)
