"""The bulk-copy engine (TMA), and the mbarriers on which copies and tcgen05 products report."""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.l2_link import L2Link, Transfer
from sassperf.timing.sm.op import NEVER, STORE, Op
from sassperf.timing.sm.warp import Warp

_MANY_LINES: Final = 64


class Ring:
    """Stages of shared memory that a block's producer warp fills, in a loop that is not simulated.

    The producer refills a stage once every consumer has handed it back.
    """

    def __init__(self, stages: int, transfer: Transfer) -> None:
        self.stages = stages
        self.transfer = transfer
        self.consumers: list[Warp] = []
        self.released: dict[int, int] = {}
        """How many stages each warp that hands any back is done with."""
        self.landed: list[int] = []


class BulkCopyUnit:
    def __init__(self, constants: Constants, link: L2Link) -> None:
        self.link = link
        self.latency = constants.bulk_copy_latency
        self.backlog = constants.bulk_copy_backlog
        self.refill_delay = constants.stage_refill_delay
        self.signalled: dict[tuple[int, int], int] = {}
        self.rings: dict[int, Ring] = {}

    def add_ring(self, block: int, ring: Ring) -> None:
        """It starts empty, with all of its stages asked for, so that no head start flatters the rate."""
        self.rings[block] = ring
        ring.landed = [self._landing(0, ring.transfer) for _ in range(ring.stages)]

    def accepts_at(self) -> int:
        return self.link.busy_until() - self.backlog

    def copy(self, warp: Warp, op: Op, now: int) -> None:
        if op.link is not None and op.action == STORE:
            self.link.store(now, op.link)
        elif op.link is not None:
            self.signal(warp, op, self._landing(now, op.link))

    def signal(self, warp: Warp, op: Op, time: int) -> None:
        if op.barrier >= 0:
            self.signalled[warp.block, op.barrier] = time

    def phase_done_at(self, warp: Warp, op: Op) -> int:
        if not op.takes_stage:
            return self.signalled.get((warp.block, op.barrier), 0)
        landed = self.rings[warp.block].landed
        return landed[warp.stages_taken] if warp.stages_taken < len(landed) else NEVER

    def take_stage(self, warp: Warp, op: Op, now: int) -> None:
        warp.stages_taken += 1
        self.release_stages(warp, op, now, now)

    def release_stages(self, warp: Warp, op: Op, now: int, time: int) -> None:
        if op.stages_kept < 0:
            return
        ring = self.rings[warp.block]
        ring.released[warp.number] = max(ring.released[warp.number], warp.stages_taken - op.stages_kept)
        while len(ring.landed) < min(ring.released.values()) + ring.stages:
            self._refill(ring, now, time)

    def break_deadlock(self, now: int) -> bool:
        """Grants a stage to a ring that must be deeper than was thought."""
        for ring in self.rings.values():
            for consumer in ring.consumers:
                if consumer.op.takes_stage and consumer.stages_taken >= len(ring.landed):
                    ring.stages += 1
                    self._refill(ring, now, now)
                    return True
        return False

    def _refill(self, ring: Ring, now: int, time: int) -> None:
        ring.landed.append(self._landing(time, ring.transfer) + self.refill_delay)
        for consumer in ring.consumers:
            consumer.wake(now + 1)

    def _landing(self, now: int, transfer: Transfer) -> int:
        return self.link.load(now, transfer, _MANY_LINES) + self.latency
