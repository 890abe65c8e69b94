"""Reads a ring of stages off the traces of its producer and its consumers."""

from typing import Final, NamedTuple

from sassperf.flow.trace import Step, Trace, Trip
from sassperf.timing.sm import op as ops
from sassperf.timing.sm.op import Op

_WGMMA_DEPTH_BYTES: Final = 32
"""Of one row of either operand, in every type."""


class Supply(NamedTuple):
    stage_bytes: int
    stages: int
    """0 if the mbarriers' addresses are unknown."""


def stage_waits(trip: Trip) -> list[int]:
    """Where a trip waits on an mbarrier. A peek before the real wait is not counted."""
    waits: list[int] = []
    worked = True
    for position, step in enumerate(trip):
        operation = step.instruction.operation
        if operation.opcode == "SYNCS" and "PHASECHK" in operation.modifiers and step.lanes:
            if worked or (step.sync is not None and step.sync != trip[waits[-1]].sync):
                waits.append(position)
            worked = False
        elif step.matrix is not None or step.access is not None or step.sync is not None:
            worked = True
    return waits


def supply_of(producer: Trace) -> Supply | None:
    """What a loop brings for each stage, and into how many. None if it copies nothing."""
    supplied = 0.0
    barriers = set()
    for trips in producer.warps:
        waits = [trip[position] for trip in trips for position in stage_waits(trip)]
        barriers |= {step.sync.barrier for step in waits if step.sync is not None}
        supplied += sum(_bytes_copied(step) for trip in trips for step in trip) / max(1, len(waits))
    return Supply(round(supplied), len(barriers - {None})) if supplied else None


def _bytes_copied(step: Step) -> int:
    opcode = step.instruction.operation.opcode
    if opcode == "SYNCS" and step.sync is not None and step.lanes:
        return step.sync.amount or 0
    if opcode == "LDGSTS" and step.access is not None:
        return step.access.bytes_per_lane * step.lanes
    return 0


def mark_releases(period: list[Op]) -> bool:
    """An arrival hands back every stage whose wgmmas the warp has waited for. False if there is no arrival."""
    uses_wgmma = any(op.by_warpgroup for op in period)
    committed = finished = 0
    last_groups: list[int] = []
    for op in period * 2:
        if op.takes_stage:
            last_groups.append(committed + uses_wgmma)
        elif op.by_warpgroup:
            last_groups[-1:] = [committed + 1]
            committed += op.commits
        elif op.kind == ops.MMA_WAIT:
            finished = max(finished, committed - op.count)
        elif op.kind in (ops.MBARRIER_ARRIVE, ops.MMA_COMMIT):
            op.stages_kept = sum(group > finished for group in last_groups)
    return any(op.stages_kept >= 0 for op in period)


def reads_whole_stages(trip: Trip, stages_taken: int, stage_bytes: int) -> bool:
    """Whether one warpgroup's tile accounts for all of a stage, so that no other can share it."""
    products = [step for step in trip if step.matrix is not None and step.lanes]
    shapes = {step.matrix for step in products if step.matrix is not None}
    if len(shapes) != 1 or (matrix := shapes.pop()).kind != "warpgroup":
        return False
    slabs = len({step.instruction.operation.operands[0] for step in products})
    depth = _WGMMA_DEPTH_BYTES * len(products) / slabs
    rows = (matrix.m * slabs + matrix.n, matrix.m + matrix.n * slabs)
    return any(depth * each == stages_taken * stage_bytes for each in rows)
