"""A loop whose executed code does not fit the SM's instruction cache."""

from collections.abc import Iterator
from functools import partial

from sassperf.core.steps import Step
from sassperf.isa.instruction import INSTRUCTION_BYTES
from sassperf.lint.editing import map_steps
from sassperf.lint.faults import Fault, Rewritten
from sassperf.lint.regions import LoopRegion
from sassperf.words import count


def find(region: LoopRegion) -> Iterator[Fault]:
    executed = {
        step.instruction.address: step.instruction for iteration in region.iterations for step in iteration
    }
    size, room = INSTRUCTION_BYTES * len(executed), region.gpu.constants.l1_instruction_bytes
    if size <= room:
        return
    yield Fault(
        [executed.get(region.loop.loop.start, region.instructions[0])],
        f"The loop runs {count(size / 1024)} KB of code; the instruction cache holds {room // 1024} KB",
        f"Unroll less (#pragma unroll N), or keep large functions __noinline__, to stay under"
        f" {room // INSTRUCTION_BYTES} instructions",
        Rewritten(map_steps(region.iterations, partial(_folded, room // 2))),
    )


def _folded(size: int, step: Step) -> Step:
    """Rolled up, the same instructions run from fewer addresses."""
    instruction = step.instruction
    target = None if instruction.target is None else instruction.target % size
    return step._replace(instruction=instruction._replace(address=instruction.address % size, target=target))
