"""wgmma and tcgen05: products that wait in one queue and then run on all four tensor cores together."""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.load_store import LoadStoreUnit
from sassperf.timing.sm.op import NEVER, Op
from sassperf.timing.sm.warp import Warp

WARPGROUP_WARPS: Final = 4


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
    def __init__(self, constants: Constants, banks: LoadStoreUnit) -> None:
        self.banks = banks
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
        ahead = max(0, warp.async_mmas - self.warpgroups[warp.number].products)
        return len(self.queue) + ahead < self.depth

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

    def uses_registers(self) -> bool:
        return self.running is not None and self.running.op.by_warpgroup

    def start_next(self) -> None:
        product = self.queue.pop(0)
        self.running = product
        self.banks.taken_until = product.start + product.op.wavefronts
        self.next_start = self.queue[0].start if self.queue else NEVER

    def _enqueue(self, op: Op, now: int) -> None:
        product = Product(op, max(self.free, now + 1))
        self.free = product.end
        self.done = max(self.done, product.start + op.latency)
        self.queue.append(product)
        self.next_start = self.queue[0].start
