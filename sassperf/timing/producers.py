"""A producer's loop, which runs at the pace of the loop that empties its stages."""

from collections.abc import Callable
from dataclasses import replace

from sassperf.timing.program import Program
from sassperf.timing.sm import op as ops
from sassperf.timing.stages import stage_waits
from sassperf.timing.workload import Timing, Workload


def paced_by_consumers(timing: Timing, program: Program, cycles_of: Callable[[Workload], float]) -> Timing:
    """A producer can refill a stage no sooner than its consumers empty one."""
    workload = program.workload
    copies = any(
        op.kind == ops.BULK_COPY or op.action == ops.ASYNC_COPY for role in program.roles for op in role.ops()
    )
    stages = max(len(stage_waits(role.steps[0])) for role in program.roles)
    computes = any(op.kind == ops.ASYNC_MMA or op.is_matrix for role in program.roles for op in role.ops())
    if computes or not copies or not stages:
        return timing
    cycles = timing.cycles
    for partner in workload.partners:
        trips = [trips[0] for trips in partner.warps if trips]
        taken = max((len(stage_waits(trip)) for trip in trips), default=0)
        if (
            taken
            and any(partner.warps[: workload.warps])
            and any(step.matrix for trip in trips for step in trip)
        ):
            pace = cycles_of(replace(workload, trace=partner, partners=(workload.trace,)))
            cycles = max(cycles, pace * stages / taken)
    if cycles == timing.cycles:
        return timing
    waiting = timing.stalls.get("long_scoreboard", 0) + cycles - timing.cycles
    return replace(
        timing, cycles=cycles, bottleneck="barrier", stalls={**timing.stalls, "long_scoreboard": waiting}
    )
