"""One warp: where it is in its code, what it waits for, and why it has stalled so far."""

from typing import Final

from sassperf.isa.instruction import SCOREBOARDS
from sassperf.timing.sm.op import NEVER, SHORT_SCOREBOARD, STALL_NAMES, WAIT, Op

REGISTERS: Final = 512
"""Twice the real number, so that a fragment that overruns the file does no harm."""


class Scoreboard:
    """A counter of the instructions in flight that name it."""

    def __init__(self) -> None:
        self.unresolved = 0
        """Those whose time of release is not known yet."""
        self.releases: list[int] = []
        self.clear_at = 0
        self.reason = SHORT_SCOREBOARD
        self.holder = -1
        """The address of the instruction that releases it last."""

    def expect(self, reason: int) -> None:
        self.unresolved += 1
        self.reason = reason

    def release(self, now: int, time: int, reason: int, address: int) -> None:
        while self.releases and self.releases[0] <= now:
            self.releases.pop(0)
        self.releases.append(time)
        if time >= self.clear_at:
            self.clear_at = time
            self.reason = reason
            self.holder = address

    def counts_down_at(self, count: int) -> int:
        """When at most `count` are left."""
        allowed = count - self.unresolved
        if allowed < 0:
            return NEVER
        return sorted(self.releases)[-allowed - 1] if len(self.releases) > allowed else 0


class Warp:
    def __init__(self, number: int, block: int, trips: list[list[Op]], start: int) -> None:
        self.number = number
        self.block = block
        self.trips = trips
        self.ops = trips[0]
        self.op = trips[0][0]
        self.position = 0
        self.trip = 0

        self.ready = start
        """When its stall count runs out."""
        self.retry = start
        """Until then, nothing can change for it. A unit that unblocks it lowers this."""
        self.fetched = 0
        self.barrier_until = 0
        self.scoreboards = [Scoreboard() for _ in range(SCOREBOARDS)]
        self.waited_for = -1

        self.written = [-NEVER] * REGISTERS
        """When the last arithmetic instruction that writes each register was issued."""

        self.being_served = False
        self.loads_done = 0
        self.lines_in_flight = 0
        self.copies_done = 0
        self.async_mmas = 0
        self.mma_groups = 0
        self.stages_taken = 0

        self.reason = WAIT
        self.since = start
        self.stalls = [0] * len(STALL_NAMES)

    def stall(self, now: int, reason: int) -> None:
        if reason != self.reason:
            self.settle(now)
            self.reason = reason

    def settle(self, now: int) -> None:
        if now > self.since:
            self.stalls[self.reason] += now - self.since
            self.since = now

    def wake(self, now: int) -> None:
        self.retry = min(self.retry, max(now, self.ready))

    def advance(self, now: int) -> None:
        """Moves past the instruction that it has just issued."""
        self.settle(now)
        self.since = now + 1
        self.reason = WAIT
        self.position += 1
        if self.position == len(self.ops):
            self.position = 0
            self.trip += 1
            self.ops = self.trips[self.trip % len(self.trips)]
        self.op = self.ops[self.position]

    def move_stall(self, cycles: int, reason: int) -> None:
        """Books cycles of the coming stall count under another reason."""
        self.stalls[WAIT] -= cycles
        self.stalls[reason] += cycles

    def progress(self) -> float:
        return self.trip + self.position / len(self.ops)
