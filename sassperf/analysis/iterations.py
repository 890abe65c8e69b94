"""A loop's mean iteration, as read from a run's totals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sassperf.analysis.arithmetic import Arithmetic, count_arithmetic
from sassperf.analysis.bounds import bottleneck, loads_of
from sassperf.assumptions import Assumption
from sassperf.core import _native
from sassperf.core.guesses import Guess, assumptions_of
from sassperf.core.machine import STALL_NAMES
from sassperf.core.products import shape_of
from sassperf.core.runs import Run
from sassperf.isa.matrix import MATRIX_OPCODES


@dataclass(frozen=True, slots=True)
class Timing:
    """In an iteration, every warp that runs the loop passes through it once."""

    cycles: float
    warps: int
    """The warps that run the loop."""
    bottleneck: str
    bounds: Mapping[str, float]
    """The fewest cycles an iteration that each resource allows, under the names that `bottleneck` takes."""
    pipe_cycles: Mapping[str, float]
    """Cycles an iteration for which each pipe or shared unit is busy, averaged over the schedulers."""
    ncu_tensor_cycles: float
    stalls: Mapping[str, float]
    """Cycles per warp and iteration, by Nsight Compute's reason."""
    shared_wavefronts: float
    """Per warp and iteration."""
    turns: int = 1
    """Warpgroups that run the loop one after the other."""


class Iteration(NamedTuple):
    timing: Timing
    arithmetic: Arithmetic
    instructions: float
    conflicts: float
    """The wavefronts that bank conflicts add."""
    assumptions: tuple[Assumption, ...] = ()


def iteration_of(
    run: Run,
    totals: _native.LoopTotals,
    warps: int,
    cycles: float,
    turns: int,
    beyond: Mapping[str, float],
) -> Iteration:
    """`cycles` are those of one turn. `beyond` has the busy cycles of what lies past L1."""
    iterations, own, demand = totals.iterations, totals.sum, totals.demand
    each, waiting = warps / iterations, cycles * (turns - 1)
    cycles *= turns
    links = {name: beyond.get(name, 0) for name in ("l2_loads", "l2_stores")}
    loads = loads_of(demand | links, run.gpu.constants.schedulers, warps)
    levels = {name: each * beyond[name] for name in ("l2", "dram") if beyond.get(name)}
    alone = {"latency": demand.get("latency", 0), "instruction-cache": demand["fetch"] / iterations}
    bounds = {name: each * busy for name, busy in loads.bounds.items()} | levels
    bounds |= {name: least for name, least in alone.items() if least}
    stalls = {name: spent / iterations for name, spent in stalls_of(totals).items() if name != "selected"}
    stalls["barrier"] += waiting
    timing = Timing(
        cycles=cycles,
        warps=warps,
        bottleneck=bottleneck(cycles, bounds, waits_at_barriers(totals)),
        bounds=bounds,
        pipe_cycles={name: each * busy for name, busy in loads.mean.items()} | levels,
        ncu_tensor_cycles=each * loads.ncu_tensor,
        stalls={name: spent for name, spent in stalls.items() if spent > 0},
        shared_wavefronts=own.wavefronts / iterations,
        turns=turns,
    )
    conflicts = each * (own.wavefronts - own.ideal_wavefronts)
    return Iteration(timing, count_arithmetic(run, totals, each), each * own.tally.executions, conflicts)


def stalls_of(totals: _native.LoopTotals) -> dict[str, float]:
    return dict(zip(STALL_NAMES, totals.sum.tally.stalls, strict=True))


def waits_at_barriers(totals: _native.LoopTotals) -> bool:
    """Nsight Compute also says `barrier` of a wait for wgmma, which is a matter of latency."""
    others = (cycles for name, cycles in stalls_of(totals).items() if name != "barrier")
    return totals.barrier_cycles >= max(others) > 0


def assumptions_in(run: Run, totals: _native.LoopTotals, guesses: Iterable[Guess]) -> tuple[Assumption, ...]:
    """The guesses in words, and the shapes of products that were guessed."""
    shapes = {}
    for form in totals.forms:
        instruction = run.kernel.instructions[form.instruction]
        if instruction.operation.opcode in MATRIX_OPCODES:
            matrix, guessed = shape_of(instruction.operation, form.descriptor, form.known, run.setup.tcgen05)
            if matrix and guessed:
                shapes[instruction.address] = f"{matrix.m}x{matrix.n} {matrix.input_type}"
    return assumptions_of(guesses, run.code.inputs, shapes)
