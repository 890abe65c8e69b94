"""Named barriers, which one unit of the SM serves an arrival at a time."""

from sassperf.machine.constants import Constants
from sassperf.timing.sm.load_store import LoadStoreUnit
from sassperf.timing.sm.op import BARRIER_SYNC, NEVER, Op
from sassperf.timing.sm.warp import Warp


class Barrier:
    def __init__(self) -> None:
        self.arrived = 0
        self.waiting: list[Warp] = []


class BarrierUnit:
    def __init__(self, constants: Constants, memory: LoadStoreUnit) -> None:
        self.memory = memory
        self.interval = constants.barrier_interval
        self.latency = constants.barrier_latency
        self.free = 0
        self.barriers: dict[tuple[int, int], Barrier] = {}

    def arrive(self, warp: Warp, op: Op, now: int) -> None:
        self.free = max(self.free, now) + self.interval
        key = (warp.block, op.barrier)
        if key not in self.barriers:
            self.barriers[key] = Barrier()
        barrier = self.barriers[key]
        barrier.arrived += 1
        if op.kind == BARRIER_SYNC:
            warp.barrier_until = NEVER
            barrier.waiting.append(warp)
        if barrier.arrived >= op.count:
            self._open(barrier, self.free + self.latency)
            self.memory.pass_barrier()

    def break_deadlock(self, now: int) -> bool:
        """Opens one barrier whose first arrival happened before the loop."""
        for barrier in self.barriers.values():
            if barrier.waiting:
                self._open(barrier, now)
                return True
        return False

    def _open(self, barrier: Barrier, time: int) -> None:
        for warp in barrier.waiting:
            warp.barrier_until = time
            warp.wake(time)
        barrier.waiting = []
        barrier.arrived = 0
