"""The memory path: a queue for each scheduler, then the banks that shared memory and L1 have in common.

The banks pass one wavefront a cycle, but one warp only every other cycle, so two warps are served at once.
"""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.l1_cache import L1Cache
from sassperf.timing.sm.l2_link import L2Link
from sassperf.timing.sm.op import (
    ASYNC_COPY,
    COPY_COMMIT,
    LOAD,
    NEVER,
    STORE,
    Op,
)
from sassperf.timing.sm.register_file import RegisterFile
from sassperf.timing.sm.rival import Rival
from sassperf.timing.sm.warp import Warp

WAVEFRONT_CYCLES: Final = 2
"""For one warp; as many warps are served at once."""
_COPY_INTERVAL: Final = 2
"""Between two cp.async that the SM accepts."""
_WRITE_BACK: Final = 2
"""From the write of loaded registers to the release of their scoreboard."""


class Request:
    def __init__(self, warp: Warp, op: Op, issued: int) -> None:
        self.warp = warp
        self.op = op
        self.issued = issued
        self.remaining = max(1, op.wavefronts) * WAVEFRONT_CYCLES
        self.not_before = 0


class Queue:
    """One scheduler's memory instructions that the SM has not accepted yet."""

    def __init__(self, constants: Constants) -> None:
        self.depth = constants.memory_queue_depth
        self.registers = RegisterFile(constants)
        """The scheduler's, where loads return to."""
        self.requests: list[Request] = []
        self.head_ready = NEVER

    def is_full(self) -> bool:
        return len(self.requests) >= self.depth

    def push(self, request: Request, slowdown: int) -> None:
        if not self.requests:
            self.head_ready = request.issued + request.op.transfer * slowdown
        self.requests.append(request)

    def pop(self, now: int, slowdown: int) -> Request:
        request = self.requests.pop(0)
        self.head_ready = now + self.requests[0].op.transfer * slowdown if self.requests else NEVER
        return request


class LoadStoreUnit:
    def __init__(self, constants: Constants, link: L2Link) -> None:
        self.link = link
        self.queues = [Queue(constants) for _ in range(constants.schedulers)]
        self.capacity = constants.memory_requests_in_flight
        self.accept_interval = constants.memory_accept_interval
        self.store_backlog = constants.store_backlog
        self.l1_latency = int(constants.l1_latency)
        self.next_accept = 0
        self.next_queue = 0
        self.waiting: list[Request] = []
        self.serving: list[Request] = []
        self.pending = 0
        self.returning: list[Request] = []
        """Loads from shared memory that have left the banks and not reached their registers."""
        self.rival = Rival()
        self.l1 = L1Cache(1, 0.0)
        self.copy_backlog = constants.async_copy_backlog
        self.loads_done = 0
        self.barrier_gap = constants.barrier_bank_cycles
        self.paused = 0

    def submit(self, queue: Queue, warp: Warp, op: Op, now: int) -> None:
        if op.write_scoreboard >= 0:
            warp.scoreboards[op.write_scoreboard].expect(op.scoreboard_reason())
        if op.read_scoreboard >= 0:
            warp.scoreboards[op.read_scoreboard].expect(op.scoreboard_reason())
        self.pending += 1
        queue.push(Request(warp, op, now), self.rival.slowdown(now))

    def pass_barrier(self) -> None:
        """A barrier orders the accesses on either side of it, which leaves a gap between them."""
        if self.pending > len(self.returning):
            self.paused += self.barrier_gap

    def step(self, now: int) -> None:
        if self.returning:
            self._write_back(now)
        if now >= self.next_accept and len(self.waiting) < self.capacity:
            self._accept(now)
        if self.waiting and len(self.serving) < WAVEFRONT_CYCLES:
            self._start(now)
        banks_free = self.rival.leaves_banks(now)
        if self.paused:
            self.paused -= 1
            return
        index = 0
        while index < len(self.serving):
            request = self.serving[index]
            if banks_free or not request.op.wavefronts or request.op.is_filler:
                request.remaining -= 1
            if request.remaining <= 0 and now >= request.not_before:
                self.serving.pop(index)
                self._finish(request, now + 1)
            else:
                index += 1

    def _accept(self, now: int) -> None:
        count = len(self.queues)
        for turn in range(count):
            queue = self.queues[(self.next_queue + turn) % count]
            if queue.head_ready <= now:
                is_copy = queue.requests[0].op.action == ASYNC_COPY
                if is_copy and self.link.outbound_free > now + self.copy_backlog:
                    continue
                slowdown = self.rival.slowdown(now)
                self.next_queue = (self.next_queue + turn + 1) % count
                self.next_accept = now + (_COPY_INTERVAL * slowdown if is_copy else self.accept_interval)
                request = queue.pop(now, slowdown)
                self.waiting.append(request)
                self._release(request, request.op.read_scoreboard, now, now + request.op.read_latency)
                return

    def _start(self, now: int) -> None:
        index = 0
        while index < len(self.waiting) and len(self.serving) < WAVEFRONT_CYCLES:
            request = self.waiting[index]
            if request.warp.being_served:
                index += 1
                continue
            self.serving.append(self.waiting.pop(index))
            request.warp.being_served = True
            op = request.op
            if op.action == STORE and op.link is not None:
                request.not_before = self.link.store(now, op.link) - self.store_backlog

    def _finish(self, request: Request, now: int) -> None:
        warp, op = request.warp, request.op
        done = now + op.latency
        if op.action == LOAD or op.action == ASYNC_COPY:
            done = self._load(warp, op, now, done)
        elif op.local_word >= 0:
            self.l1.access(warp, op)
        if op.action == ASYNC_COPY:
            warp.copies_done = done
        elif op.action == COPY_COMMIT:
            done = max(done, warp.copies_done)
        if op.loaded:
            request.not_before = done - _WRITE_BACK
            self.returning.append(request)
        else:
            self._release(request, op.write_scoreboard, now, done)
            self.pending -= 1
        warp.being_served = False

    def _write_back(self, now: int) -> None:
        index = 0
        while index < len(self.returning):
            request = self.returning[index]
            if request.not_before > now:
                index += 1
                continue
            self.returning.pop(index)
            self.pending -= 1
            registers = self.queues[request.warp.number % len(self.queues)].registers
            done = now + _WRITE_BACK + registers.write_loaded(request.op, now)
            self._release(request, request.op.write_scoreboard, now, done)

    def _load(self, warp: Warp, op: Op, now: int, hit: int) -> int:
        """L1 returns the loads of all warps in order, so a hit waits behind any earlier miss."""
        done = hit
        misses = not self.l1.access(warp, op) if op.local_word >= 0 else op.misses
        if misses and op.link is not None:
            warp.lines_in_flight = op.lines + (warp.lines_in_flight if warp.loads_done > hit else 0)
            back = self.link.load(now, op.link, warp.lines_in_flight)
            done = back + op.latency - self.l1_latency
        done = max(done, self.loads_done)
        warp.loads_done = done
        self.loads_done = done
        return done

    def _release(self, request: Request, scoreboard: int, now: int, time: int) -> None:
        if scoreboard >= 0:
            reason = request.op.scoreboard_reason()
            board = request.warp.scoreboards[scoreboard]
            board.unresolved -= 1
            board.release(now, time, reason, request.op.address)
            request.warp.wake(now + 1)
