"""Steps one SM through time, skipping the cycles in which nothing can happen."""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.op import NEVER, NOT_SELECTED, STALL_NAMES
from sassperf.timing.sm.scheduler import Scheduler
from sassperf.timing.sm.units import SharedUnits
from sassperf.timing.sm.warp import Warp

_LEAD: Final = 1
"""Trips by which a warp may be ahead of those on the fullest schedulers."""


class Event:
    """One issue, with the warp's stalls up to it."""

    def __init__(self, cycle: int, warp: Warp) -> None:
        warp.settle(cycle)
        self.cycle = cycle
        self.warp = warp.number
        self.trip = warp.trip
        self.position = warp.position
        self.stalls = list(warp.stalls)
        self.waited_for = warp.waited_for
        warp.waited_for = -1


class Simulator:
    def __init__(self, constants: Constants, warps: list[Warp]) -> None:
        self.units = SharedUnits(constants)
        self.schedulers = [Scheduler(constants, self.units, queue) for queue in self.units.memory.queues]
        self.warps = warps
        for warp in warps:
            self.schedulers[warp.number % len(self.schedulers)].warps.insert(0, warp)
        most = max([len(scheduler.warps) for scheduler in self.schedulers])
        self.crowded = [warp for each in self.schedulers if len(each.warps) == most for warp in each.warps]
        self.ahead: list[Warp] = []
        """Warps of emptier schedulers, held back because every warp has as many trips to make."""
        self.now = 0
        self.trips = 0
        """Trips completed, by all warps together."""
        self.last_trip = NEVER
        """A warp that completes this many trips stops."""
        self.events: list[Event] | None = None

    def run(self, trips: int) -> None:
        """Runs until the warps have completed this many trips between them, or none can go on."""
        memory, barriers, tensor = self.units.memory, self.units.barriers, self.units.tensor
        while self.trips < trips:
            now = self.now
            if tensor.next_start <= now:
                tensor.start_next()
            following = NEVER
            for scheduler in self.schedulers:
                warp = scheduler.select(now)
                if warp is not None:
                    self._issue(scheduler, warp, now)
                following = min(following, scheduler.next_event)
            if memory.pending:
                memory.step(now)
                following = now + 1
            following = min(following, tensor.next_start)
            if following == NEVER:
                if self.ahead:
                    self._let_go(now)
                elif not self.units.copies.break_deadlock(now) and not barriers.break_deadlock(now + 1):
                    return
                following = now + 1
            self.now = max(now + 1, following)

    def progress(self) -> float:
        """Trips per warp, with fractions."""
        return sum([warp.progress() for warp in self.warps]) / len(self.warps)

    def stalls(self) -> list[int]:
        totals = [0] * len(STALL_NAMES)
        for warp in self.warps:
            warp.settle(self.now)
            for reason in range(len(totals)):
                totals[reason] += warp.stalls[reason]
        return totals

    def _issue(self, scheduler: Scheduler, warp: Warp, now: int) -> None:
        if self.events is not None:
            self.events.append(Event(now, warp))
        scheduler.issue(warp, now)
        if not warp.position:
            self.trips += 1
            if warp.trip == self.last_trip:
                warp.ready = NEVER
                warp.retry = NEVER
            elif len(self.crowded) < len(self.warps):
                self._keep_together(warp, now)

    def _keep_together(self, warp: Warp, now: int) -> None:
        pace = sum([each.trip for each in self.crowded]) // len(self.crowded)
        if warp in self.crowded:
            if self.ahead and self.ahead[0].trip <= pace + _LEAD:
                self._let_go(now)
        elif warp.trip > pace + _LEAD:
            self.ahead.append(warp)
            warp.stall(warp.ready, NOT_SELECTED)
            warp.ready = warp.retry = NEVER

    def _let_go(self, now: int) -> None:
        for warp in self.ahead:
            warp.ready = warp.retry = max(warp.since, now + 1)
        self.ahead = []
