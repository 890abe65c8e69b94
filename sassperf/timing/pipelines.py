"""Connects a loop's warps to each other, and to the producer that fills their stages."""

from typing import Final

from sassperf.flow.trace import Step, Trace, Trip
from sassperf.machine.model import Gpu
from sassperf.timing.roles import Role
from sassperf.timing.sm import op as ops
from sassperf.timing.sm.async_tensor import WARPGROUP_WARPS, Warpgroup
from sassperf.timing.sm.bulk_copy import Ring
from sassperf.timing.sm.simulator import Simulator
from sassperf.timing.workload import Workload

_ASSUMED_STAGES: Final = 4


class Pipeline:
    def __init__(self, workload: Workload, gpu: Gpu, roles: list[Role]) -> None:
        self.workload = workload
        self.gpu = gpu
        self.roles = roles
        self.block_warps = len(workload.trace.warps)
        supplies = [supply for partner in workload.partners if (supply := _supply(partner))]
        self.stage_bytes, self.stages = max(supplies, default=(0, 0))
        if not supplies:
            return
        signalled = {op.barrier for role in roles for op in role.ops() if op.kind == ops.BULK_COPY}
        for role in roles:
            for trip, steps in zip(role.trips, role.steps, strict=True):
                for position in stage_waits(steps):
                    trip[position].takes_stage = trip[position].barrier not in signalled

    def connect(self, simulator: Simulator) -> None:
        warpgroups: dict[tuple[int, int], Warpgroup] = {}
        for warp in simulator.warps:
            key = (warp.block, warp.number % self.block_warps // WARPGROUP_WARPS)
            simulator.units.tensor.join(warp, warpgroups.setdefault(key, Warpgroup()))
            if any(op.takes_stage for op in warp.ops):
                ring = Ring(self.stages, self.stage_bytes, self.workload.memory == "dram")
                simulator.units.copies.rings.setdefault(warp.block, ring).consumers.append(warp)

    def link_cycles(self) -> float:
        """For how long the producers' copies hold the link to L2 in a trip."""
        constants = self.gpu.constants
        in_dram = self.workload.memory == "dram"
        rate = constants.dram_bytes_per_cycle if in_dram else constants.l2_bytes_per_cycle
        stages = max(sum(op.takes_stage for op in role.ops()) / len(role.trips) for role in self.roles)
        blocks = max(1, self.workload.warps // self.block_warps)
        return blocks * stages * self.stage_bytes / rate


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


def _supply(partner: Trace) -> tuple[int, int] | None:
    """The bytes that a producer's loop brings for each stage, and its number of stages."""
    supplied = 0.0
    barriers = set()
    for trips in partner.warps:
        waits = [trip[position] for trip in trips for position in stage_waits(trip)]
        barriers |= {step.sync.barrier for step in waits if step.sync is not None}
        supplied += sum(_bytes_copied(step) for trip in trips for step in trip) / max(1, len(waits))
    barriers.discard(None)
    if not supplied:
        return None
    return round(supplied), len(barriers) if len(barriers) > 1 else _ASSUMED_STAGES


def _bytes_copied(step: Step) -> int:
    opcode = step.instruction.operation.opcode
    if opcode == "SYNCS" and step.sync is not None and step.lanes:
        return step.sync.amount or 0
    if opcode == "LDGSTS" and step.access is not None:
        return step.access.bytes_per_lane * step.lanes
    return 0
