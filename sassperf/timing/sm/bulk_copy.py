"""The bulk-copy engine (TMA), and the mbarriers on which copies and tcgen05 products report."""

from sassperf.machine.constants import Constants
from sassperf.timing.sm.l2_link import L2Link
from sassperf.timing.sm.op import NEVER, Op
from sassperf.timing.sm.warp import Warp


class Ring:
    """Stages of shared memory that a block's producer warp fills, in a loop that is not simulated.

    The producer refills a stage as soon as the last consumer has moved on from it.
    """

    def __init__(self, stages: int, stage_bytes: int, in_dram: bool) -> None:
        self.stages = stages
        self.stage_bytes = stage_bytes
        self.in_dram = in_dram
        self.consumers: list[Warp] = []
        self.landed = [0] * max(1, stages - 1)


class BulkCopyUnit:
    def __init__(self, constants: Constants, link: L2Link) -> None:
        self.link = link
        self.latency = constants.bulk_copy_latency
        self.backlog = constants.bulk_copy_backlog
        self.signalled: dict[tuple[int, int], int] = {}
        self.rings: dict[int, Ring] = {}

    def accepts_at(self) -> int:
        return int(self.link.inbound_free) - self.backlog

    def copy(self, warp: Warp, op: Op, now: int) -> None:
        self.signal(warp, op, self._landing(now, op.bytes, op.in_dram))

    def signal(self, warp: Warp, op: Op, time: int) -> None:
        if op.barrier >= 0:
            self.signalled[warp.block, op.barrier] = time

    def phase_done_at(self, warp: Warp, op: Op) -> int:
        if not op.takes_stage:
            return self.signalled.get((warp.block, op.barrier), 0)
        landed = self.rings[warp.block].landed
        return landed[warp.stages_taken] if warp.stages_taken < len(landed) else NEVER

    def take_stage(self, warp: Warp, now: int) -> None:
        ring = self.rings[warp.block]
        warp.stages_taken += 1
        slowest = min([consumer.stages_taken for consumer in ring.consumers])
        if len(ring.landed) < slowest + max(1, ring.stages - 1):
            ring.landed.append(self._landing(now, ring.stage_bytes, ring.in_dram))
            for consumer in ring.consumers:
                consumer.wake(now + 1)

    def _landing(self, now: int, size: int, in_dram: bool) -> int:
        return int(self.link.receive(now, size, in_dram)) + self.latency
