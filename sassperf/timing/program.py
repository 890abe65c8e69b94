"""Decodes a workload for one GPU, and places its warps on a simulated SM."""

from collections import Counter
from collections.abc import Iterator
from typing import Final

from sassperf.assumptions import Assumption
from sassperf.flow.trace import Step, Trace, Trip
from sassperf.isa.instruction import INSTRUCTION_BYTES
from sassperf.machine.model import Gpu
from sassperf.timing.caches import price_fetches, price_spills
from sassperf.timing.decoding import decode
from sassperf.timing.sm import op as ops
from sassperf.timing.sm.async_tensor import WARPGROUP_WARPS, Warpgroup
from sassperf.timing.sm.bulk_copy import Ring
from sassperf.timing.sm.op import Op
from sassperf.timing.sm.simulator import Simulator
from sassperf.timing.sm.warp import Warp
from sassperf.timing.workload import Workload

_ASSUMED_STAGES: Final = 4


class Role:
    """The trips of the warps that behave alike."""

    def __init__(self, steps: tuple[Trip, ...], trips: list[list[Op]]) -> None:
        self.steps = steps
        self.trips = trips
        self.warps: list[int] = []
        """Their numbers on the SM."""

    def period(self) -> list[tuple[Step, Op]]:
        return [pair for trip in zip(self.steps, self.trips, strict=True) for pair in zip(*trip, strict=True)]

    def ops(self) -> Iterator[Op]:
        return (op for trip in self.trips for op in trip)


class Program:
    def __init__(self, workload: Workload, gpu: Gpu, is_loop: bool = True) -> None:
        self.workload = workload
        self.gpu = gpu
        self.block_warps = len(workload.trace.warps)
        self.roles = _roles(workload, gpu)
        self.warps = sum(len(role.warps) for role in self.roles)
        self.assumptions: list[Assumption] = []
        self.stage_bytes = 0
        self.stages = 0
        self._count_barrier_arrivals()
        if is_loop:
            self._price_caches()
            self._connect_producers()

    def simulator(self) -> Simulator:
        """Blocks do not start together, so they are spread over one trip."""
        blocks = -(-self.workload.warps // self.block_warps)
        warps = []
        for role in self.roles:
            trip_cycles = sum(op.stall for op in role.trips[0])
            for number in role.warps:
                block = number // self.block_warps
                warps.append(Warp(number, block, role.trips, trip_cycles * block // blocks))
        warps.sort(key=lambda warp: warp.number)
        simulator = Simulator(self.gpu.constants, warps)
        warpgroups: dict[tuple[int, int], Warpgroup] = {}
        for warp in warps:
            key = (warp.block, warp.number % self.block_warps // WARPGROUP_WARPS)
            simulator.units.tensor.join(warp, warpgroups.setdefault(key, Warpgroup()))
            if any(op.takes_stage for op in warp.ops):
                ring = Ring(self.stages, self.stage_bytes, self.workload.memory == "dram")
                simulator.units.copies.rings.setdefault(warp.block, ring).consumers.append(warp)
        return simulator

    def _count_barrier_arrivals(self) -> None:
        """A barrier waits only for the warps that reach it in this loop."""
        reaching: Counter[int] = Counter()
        barriers = []
        for role in self.roles:
            arrivals = [op for op in role.ops() if op.kind in (ops.BARRIER_SYNC, ops.BARRIER_ARRIVE)]
            in_block = sum(number < self.block_warps for number in role.warps)
            reaching.update(dict.fromkeys((op.barrier for op in arrivals), in_block))
            barriers += arrivals
        for op in barriers:
            op.count = min(op.count or self.block_warps, reaching[op.barrier])

    def _price_caches(self) -> None:
        code_bytes = INSTRUCTION_BYTES * len({op.address for role in self.roles for op in role.ops()})
        for role in self.roles:
            period = role.period()
            price_fetches(period, code_bytes, self.gpu)
            self.assumptions += price_spills(period, self.workload, self.warps, self.gpu)

    def _connect_producers(self) -> None:
        """An mbarrier that this loop waits on and never signals is filled by a partner's copies."""
        supplies = [supply for partner in self.workload.partners if (supply := _supply(partner))]
        if not supplies:
            return
        self.stage_bytes, self.stages = max(supplies)
        signalled = {op.barrier for role in self.roles for op in role.ops() if op.kind == ops.BULK_COPY}
        for role in self.roles:
            for trip, steps in zip(role.trips, role.steps, strict=True):
                for position in stage_waits(steps):
                    trip[position].takes_stage = trip[position].barrier not in signalled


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


def _roles(workload: Workload, gpu: Gpu) -> list[Role]:
    roles: dict[int, Role] = {}
    block = workload.trace.warps
    decoded: dict[int, Op] = {}
    for number in range(workload.warps):
        steps = block[number % len(block)]
        if not steps or not all(steps):
            continue
        if id(steps) not in roles:
            trips = []
            for trip in steps:
                for step in trip:
                    if id(step) not in decoded:
                        decoded[id(step)] = decode(step, gpu, workload.memory)
                trips.append([decoded[id(step)] for step in trip])
            roles[id(steps)] = Role(steps, trips)
        roles[id(steps)].warps.append(number)
    return list(roles.values())
