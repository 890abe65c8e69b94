"""Arithmetic whose three sources are in one register bank, with none in the reuse cache."""

import re
from collections.abc import Iterator
from functools import partial

from sassperf.core.steps import Step
from sassperf.isa.effects import effects_of
from sassperf.lint.editing import map_steps, with_text
from sassperf.lint.faults import Edited, Fault, census
from sassperf.lint.regions import Region

_CROWD = 3
_PIPES = frozenset({"fma", "fma_heavy", "alu", "fp16"})
# Fewer, and the reads of their neighbours leave room for them.
_LEAST_SHARE = 0.1


def find(region: Region) -> Iterator[Fault]:
    crowded = _crowded(region)
    if not crowded or len(crowded) < _LEAST_SHARE * len({each.address for each in region.instructions}):
        return
    instructions = [each for each in region.instructions if each.address in crowded]
    yield Fault(
        instructions,
        f"Three sources are read from one register bank (all even or all odd) in {census(instructions)}",
        "Vector loads fix their registers' banks: pair .x with .y rather than with .x, or let consecutive"
        " instructions share an operand, so that it comes from the reuse cache",
        Edited(map_steps(region.iterations, partial(_spread, crowded))),
    )


def _crowded(region: Region) -> dict[int, int]:
    """By address, the register that had best be in the other bank."""
    banks = region.gpu.constants.register_banks
    cached: dict[tuple[int, int], int | None] = {}
    crowded = {}
    for step in region.iteration:
        timing = region.gpu.timing_of(step.instruction.operation)
        if timing is None or timing.pipe not in _PIPES or not step.lanes:
            continue
        fresh = {}
        for slot, registers, reuse in effects_of(step.instruction.operation).slots:
            register = registers[0]
            if len(registers) == 1 and cached.get((slot, register % banks)) != register:
                fresh[register] = reuse
            cached[slot, register % banks] = register if reuse else None
        if len(fresh) >= _CROWD > timing.interval and len({register % banks for register in fresh}) == 1:
            crowded[step.instruction.address] = min(fresh, key=fresh.__getitem__)
    return crowded


def _spread(crowded: dict[int, int], step: Step) -> Step:
    """Dependencies are in the control words, which stay, so only the new register's bank matters."""
    register = crowded.get(step.instruction.address)
    if register is None:
        return step
    return with_text(
        step, re.sub(rf"\bR{register}\b", f"R{abs(register - 1)}", step.instruction.operation.text)
    )
