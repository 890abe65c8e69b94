"""wgmma and tcgen05: products that wait in one queue and then run on all four tensor cores together."""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.op import NEVER, Op
from sassperf.timing.sm.rival import Rival
from sassperf.timing.sm.warp import Warp

WARPGROUP_WARPS: Final = 4
_RUN_AHEAD: Final = 16


class Product:
    def __init__(self, op: Op, start: int) -> None:
        self.op = op
        self.start = start
        self.end = start + op.interval


class Warpgroup:
    def __init__(self) -> None:
        self.warps: list[Warp] = []
        self.products = 0
        """How many all of its warps have issued."""
        self.groups_done: list[int] = []


class AsyncTensorUnit:
    def __init__(self, constants: Constants, rival: Rival) -> None:
        self.rival = rival
        self.write_back = constants.wgmma_write_back
        self.patience = constants.wgmma_wide_wait
        self.pause = constants.wgmma_wide_pause
        self.pause_start = -NEVER
        self.full_special_delay = constants.special_delay_under_wgmma
        self.depth = constants.async_mma_queue_depth
        self.queue: list[Product] = []
        self.running: Product | None = None
        self.next_start = NEVER
        self.free = 0
        self.done = 0
        """When the last result is written. Other work for the tensor pipe waits until then."""
        self.warpgroups: dict[int, Warpgroup] = {}

    def join(self, warp: Warp, warpgroup: Warpgroup) -> None:
        warpgroup.warps.append(warp)
        self.warpgroups[warp.number] = warpgroup

    def has_room(self, warp: Warp) -> bool:
        """Only a warpgroup's first warp sends its products to the queue; the others run ahead."""
        warpgroup = self.warpgroups[warp.number]
        if warp.op.by_warpgroup and warp is not warpgroup.warps[0]:
            return warp.async_mmas - warpgroup.products < _RUN_AHEAD
        return len(self.queue) + max(0, warp.async_mmas - warpgroup.products) < self.depth

    def issue(self, warp: Warp, op: Op, now: int) -> None:
        if not op.by_warpgroup:
            self._enqueue(op, now)
            return
        warp.async_mmas += 1
        warp.mma_groups += op.commits
        warpgroup = self.warpgroups[warp.number]
        for member in warpgroup.warps:
            if member.async_mmas <= warpgroup.products:
                return
        warpgroup.products += 1
        self._enqueue(op, now)
        if op.commits:
            warpgroup.groups_done.append(self.done)
            for member in warpgroup.warps:
                member.wake(now + 1)

    def groups_done_at(self, warp: Warp, pending: int) -> int:
        """When all but the warp's last `pending` groups have finished."""
        group = warp.mma_groups - pending - 1
        done = self.warpgroups[warp.number].groups_done
        if group < 0:
            return 0
        return done[group] if group < len(done) else NEVER

    def special_delay(self, now: int) -> float:
        """What a MUFU loses to the accumulators' traffic."""
        running = self.running
        if running is None or now >= self.free or not running.op.by_warpgroup:
            return 0.0
        return self.full_special_delay * running.op.counted / running.op.interval

    def start_next(self) -> None:
        product = self.queue.pop(0)
        self.running = product
        self.rival.start(product.end, product.op.wavefronts / product.op.interval, product.op.by_warpgroup)
        self.next_start = self.queue[0].start if self.queue else NEVER

    def wait_of_wide_result(self, now: int) -> int:
        """IMAD.WIDE finds no gap in a wgmma's register traffic. After a while the wgmma pauses for it."""
        running = self.running
        if now < self.pause_start + self.pause:
            return max(0, self.pause_start - now)
        if running is None or now >= running.end or not running.op.by_warpgroup:
            return 0
        busy_until = running.end
        for product in self.queue:
            if product.start == busy_until:
                busy_until = product.end
        if busy_until <= now + self.patience:
            return busy_until - now
        self.pause_start = now + self.patience
        self._postpone(running, now)
        return self.patience

    def _postpone(self, running: Product, now: int) -> None:
        running.end += self.pause
        self.rival.until = running.end
        for product in self.queue:
            product.start += self.pause
            product.end += self.pause
        self.next_start = self.queue[0].start if self.queue else NEVER
        self.free += self.pause
        self.done += self.pause
        for warp_number, warpgroup in self.warpgroups.items():
            index = len(warpgroup.groups_done) - 1 if warp_number == warpgroup.warps[0].number else -1
            while index >= 0 and warpgroup.groups_done[index] > now:
                warpgroup.groups_done[index] += self.pause
                index -= 1

    def _enqueue(self, op: Op, now: int) -> None:
        # Most of a wgmma's latency comes before its arithmetic.
        lead = max(0, op.latency - op.counted - self.write_back) if op.by_warpgroup else 0
        product = Product(op, max(self.free, now + 1 + lead))
        self.free = product.end
        self.done = max(self.done, product.start + op.latency - lead)
        self.queue.append(product)
        self.next_start = self.queue[0].start
