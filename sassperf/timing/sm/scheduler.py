"""A warp scheduler: each cycle it finds which of its warps may issue, and issues one instruction."""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.load_store import Queue
from sassperf.timing.sm.op import (
    ASYNC_MMA,
    BARRIER,
    BARRIER_ARRIVE,
    BARRIER_SYNC,
    BRANCH_RESOLVING,
    BULK_COPY,
    DISPATCH_STALL,
    FIXED,
    LG_THROTTLE,
    LONG_SCOREBOARD,
    LOOKUP,
    MATH_PIPE_THROTTLE,
    MBARRIER_ARRIVE,
    MBARRIER_WAIT,
    MEMORY,
    MIO_THROTTLE,
    MMA_COMMIT,
    MMA_WAIT,
    NEVER,
    NO_INSTRUCTION,
    NOT_SELECTED,
    PIPES,
    SCOREBOARD_WAIT,
    SELECTED,
    SHORT_SCOREBOARD,
    SPECIAL,
    TENSOR,
    WAIT,
    Op,
)
from sassperf.timing.sm.units import InOrderUnit, SharedUnits
from sassperf.timing.sm.warp import Warp

_STREAM_LOOKAHEAD: Final = 12


class Pipe:
    def __init__(self) -> None:
        self.free = 0


class Scheduler:
    def __init__(self, constants: Constants, units: SharedUnits, queue: Queue) -> None:
        self.units = units
        self.queue = queue
        self.warps: list[Warp] = []
        """In order of priority."""
        self.registers = queue.registers
        self.pipes = [Pipe() for _ in range(PIPES)]
        self.special = InOrderUnit(constants.special_queue_depth, constants.special_queue_hold)
        self.special_delay = 0.0
        self.fetch_ahead = constants.fetch_ahead
        self.scalar_tensor_free = 0
        self.thaw = 0
        self.next_event = 0
        self.current: Warp | None = None

    def select(self, now: int) -> Warp | None:
        """The warp that issues in this cycle. Every other one is told why not."""
        chosen: Warp | None = None
        next_event = NEVER
        current = self.current
        if current is not None and current.retry <= now and now >= self.thaw:
            if (reason := self._hold(current, now)) != SELECTED:
                current.stall(now, reason)
            else:
                chosen = current
        for warp in self.warps:
            if warp.retry <= now and warp is not chosen:
                reason = self._hold(warp, now)
                if reason == SELECTED:
                    if now < self.thaw:
                        reason = DISPATCH_STALL
                    elif chosen is None:
                        chosen = warp
                        continue
                    else:
                        reason = NOT_SELECTED
                warp.stall(now, reason)
            next_event = min(next_event, warp.retry)
        self.next_event = now + 1 if chosen is not None else next_event
        return chosen

    def issue(self, warp: Warp, now: int) -> None:
        op = warp.op
        self.registers.switch_to(warp.number)
        if op.fetch:
            warp.fetched = max(warp.fetched, now - self.fetch_ahead) + op.fetch
        warp.ready = now + op.stall
        if op.kind == FIXED:
            self._issue_fixed(warp, op, now)
        else:
            self._issue_queued(warp, op, now)
        warp.retry = warp.ready
        warp.advance(now)
        if op.resolving:
            warp.move_stall(op.resolving, BRANCH_RESOLVING)
            warp.move_stall(op.refill, NO_INSTRUCTION)
        self._reorder(warp, op)

    def _reorder(self, warp: Warp, op: Op) -> None:
        """A warp keeps the scheduler while it can issue. Every yield passes the first place on."""
        self.current = None if op.yields else warp
        if op.yields:
            self.warps.append(self.warps.pop(0))

    def _hold(self, warp: Warp, now: int) -> int:
        """Why the warp cannot issue. Sets when it is worth asking again."""
        op = warp.op
        if warp.ready > now:
            return _until(warp, warp.ready, WAIT)
        if warp.barrier_until > now and not op.passes_barrier:
            return _until(warp, warp.barrier_until, BARRIER)
        if op.fetch and warp.fetched > now:
            return _until(warp, warp.fetched, NO_INSTRUCTION)
        mask = op.wait_mask
        index = 0
        while mask:
            if mask & 1:
                board = warp.scoreboards[index]
                if board.unresolved:
                    return _until(warp, NEVER, board.reason)
                if board.clear_at > now:
                    warp.waited_for = board.holder
                    return _until(warp, board.clear_at, board.reason)
            mask >>= 1
            index += 1
        if op.kind == FIXED:
            free = self._pipe_free_at(op)
            if free <= now:
                return SELECTED
            if now < self.thaw:
                return _until(warp, min(free, self.thaw), DISPATCH_STALL)
            return _until(warp, free, MATH_PIPE_THROTTLE)
        return self._hold_for_unit(warp, op, now)

    def _pipe_free_at(self, op: Op) -> int:
        free = self.pipes[op.pipe].free
        if op.other_pipe:
            other = self.pipes[op.other_pipe].free
            free = max(free, other) if op.needs_both else min(free, other)
        if op.pipe == TENSOR:
            free = max(free, self.units.tensor.done)
            if not op.is_matrix:
                free = max(free, self.scalar_tensor_free)
        return free

    def _hold_for_unit(self, warp: Warp, op: Op, now: int) -> int:
        units = self.units
        kind = op.kind
        time = 0
        reason = MIO_THROTTLE
        if kind == MEMORY:
            time = now + 1 if self.queue.is_full() else 0
            reason = LG_THROTTLE if op.is_global else MIO_THROTTLE
        elif kind == SPECIAL:
            time = self.special.accepts_at()
        elif kind == LOOKUP:
            time = units.lookup.accepts_at()
        elif kind == ASYNC_MMA:
            time = 0 if units.tensor.has_room(warp) else now + 1
        elif kind == MMA_WAIT:
            time = units.tensor.groups_done_at(warp, op.count)
            reason = BARRIER
        elif kind == SCOREBOARD_WAIT:
            board = warp.scoreboards[op.barrier]
            time = board.counts_down_at(op.count)
            reason = board.reason
            if time > now:
                warp.waited_for = board.holder
        elif kind == MBARRIER_WAIT:
            time = units.copies.phase_done_at(warp, op)
            reason = LONG_SCOREBOARD
        elif kind == BULK_COPY:
            time = units.copies.accepts_at()
        return _until(warp, time, reason) if time > now else SELECTED

    def _issue_fixed(self, warp: Warp, op: Op, now: int) -> None:
        if op.pipe:
            pipe = self.pipes[op.pipe]
            if op.needs_both:
                self.pipes[op.other_pipe].free = now + op.interval
            elif op.other_pipe:
                other = self.pipes[op.other_pipe]
                if pipe.free > now:
                    pipe = other
            pipe.free = now + op.interval
        if op.is_matrix:
            self.scalar_tensor_free = now + op.interval + op.turnaround
        delay = 0
        if op.reads or op.needs_bus or op.holds_bus:
            self._book_running_wgmma(now)
            delay = self.registers.read_fixed(op, warp.written, now)
            if op.freeze:
                delay = max(delay, op.freeze + self.units.tensor.wait_of_wide_result(now))
            if delay:
                self._freeze(now, delay)
        _release(warp, op, now, now + delay)

    def _book_running_wgmma(self, now: int) -> None:
        product = self.units.tensor.running
        if product is not None and now < product.end and product.op.stream_period:
            ahead = (1 << min(_STREAM_LOOKAHEAD, product.end - now)) - 1
            phase = (now - product.start) % product.op.stream_period
            self.registers.book_stream(now, product.op.stream >> phase & ahead)

    def _freeze(self, now: int, cycles: int) -> None:
        """Stall counts and pipe intervals stop too, or the compiler's fixed latencies would not hold."""
        self.thaw = now + 1 + cycles
        for pipe in self.pipes:
            if pipe.free > now:
                pipe.free += cycles
        if self.scalar_tensor_free > now:
            self.scalar_tensor_free += cycles
        for warp in self.warps:
            if warp.ready > now + 1:
                warp.ready += cycles

    def _issue_queued(self, warp: Warp, op: Op, now: int) -> None:
        units = self.units
        kind = op.kind
        late = self.registers.read_queued(op, now) if op.reads else 0
        start = now
        if kind == MEMORY:
            units.memory.submit(self.queue, warp, op, now + late)
            return
        if kind == SPECIAL:
            self.special_delay = self.special_delay % 1.0 + units.tensor.special_delay(now)
            start = self.special.start(now + late, op.interval + int(self.special_delay))
        elif kind == LOOKUP:
            start = units.lookup.start(now, op.interval)
        elif kind == ASYNC_MMA:
            units.tensor.issue(warp, op, now)
        elif kind in (BARRIER_SYNC, BARRIER_ARRIVE):
            units.barriers.arrive(warp, op, now)
        elif kind == MMA_COMMIT:
            units.copies.signal(warp, op, units.tensor.done)
            units.copies.release_stages(warp, op, now, units.tensor.done)
        elif kind == MBARRIER_ARRIVE:
            units.copies.release_stages(warp, op, now, now)
        elif kind == BULK_COPY:
            units.copies.copy(warp, op, now)
        elif kind == MBARRIER_WAIT and op.takes_stage:
            units.copies.take_stage(warp, op, now)
        _release(warp, op, now, start)


def _until(warp: Warp, time: int, reason: int) -> int:
    warp.retry = time
    return reason


def _release(warp: Warp, op: Op, now: int, start: int) -> None:
    if op.write_scoreboard >= 0:
        reason = op.scoreboard_reason()
        warp.scoreboards[op.write_scoreboard].release(now, start + op.latency, reason, op.address)
    if op.read_scoreboard >= 0:
        board = warp.scoreboards[op.read_scoreboard]
        board.release(now, start + op.read_latency, SHORT_SCOREBOARD, op.address)
