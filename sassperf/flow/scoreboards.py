"""Gives scoreboards to instructions of variable latency, and waits to those that depend on them.

An event is an instruction's result arriving, or its sources having been read. The waits are first found as if
each event had a scoreboard of its own. Then the six real ones are shared out where sharing delays least.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

from sassperf.flow.hazards import Profile, Run
from sassperf.isa.instruction import SCOREBOARDS, Instruction
from sassperf.isa.operands import Register, RegisterOperand

Events = int
"""A set of events, as bits."""

# `DEPBAR.LE SB0, n` waits for all but the last n groups of asynchronous copies, which these close.
_GROUP_SCOREBOARD = 0
_GROUP_CLOSERS = {"LDGDEPBAR": (_GROUP_SCOREBOARD, None), "UTMACMDFLUSH": (None, _GROUP_SCOREBOARD)}
# Rough times, used only to choose which events share a scoreboard.
_READ_DELAY = 12
_RESULT_DELAYS = {"global": 300, "texture": 300}
_LOOP_WEIGHT = 32
_MOST_RIVALS = 64


class ScoreboardUse(NamedTuple):
    write: int | None = None
    read: int | None = None
    wait_mask: int = 0


class _Event(NamedTuple):
    position: int
    is_result: bool


class _Wait(NamedTuple):
    position: int
    needed: Events
    bystanders: Events
    """Still under way here. This wait includes those that share a scoreboard with a needed event."""


def assign_scoreboards(
    instructions: Sequence[Instruction], profiles: Sequence[Profile], runs: Sequence[Run]
) -> list[ScoreboardUse]:
    tracker = _Tracker(profiles, runs)
    waits = tracker.waits()
    chosen = _share_out(tracker.events, waits, _Clock(profiles, runs), _free_scoreboards(instructions))
    uses = [ScoreboardUse(*_GROUP_CLOSERS.get(profile.operation.opcode, ())) for profile in profiles]
    for number, scoreboard in chosen.items():
        position, is_result = tracker.events[number]
        use = uses[position]
        uses[position] = use._replace(write=scoreboard) if is_result else use._replace(read=scoreboard)
    for wait in waits:
        mask = sum({1 << chosen[number] for number in _members(wait.needed)})
        uses[wait.position] = uses[wait.position]._replace(wait_mask=mask)
    return uses


def _members(events: Events) -> Iterator[int]:
    """Latest first."""
    while events:
        number = events.bit_length() - 1
        yield number
        events ^= 1 << number


def _free_scoreboards(instructions: Sequence[Instruction]) -> list[int]:
    """A scoreboard that a DEPBAR counts down cannot be shared."""
    counted = set()
    for instruction in instructions:
        operation = instruction.operation
        if operation.opcode in _GROUP_CLOSERS:
            counted.add(_GROUP_SCOREBOARD)
        elif operation.opcode == "DEPBAR":
            counted |= {
                each.register.number for each in operation.operands if isinstance(each, RegisterOperand)
            }
    return [n for n in range(SCOREBOARDS) if n not in counted] or [SCOREBOARDS - 1]


class _Tracker:
    """Follows the events that are under way along every path."""

    def __init__(self, profiles: Sequence[Profile], runs: Sequence[Run]) -> None:
        self.profiles = profiles
        self.runs = {run.positions.start: run for run in runs}
        self.events: list[_Event] = []
        self.first_event: list[int] = []
        """For each position, how many events come before it; and the total."""
        self.run_start: list[int] = []
        self.writing: dict[Register, Events] = defaultdict(int)
        self.reading: dict[Register, Events] = defaultdict(int)
        self.by_queue: dict[tuple[str, bool], Events] = defaultdict(int)
        for run in runs:
            for position in run.positions:
                self.first_event.append(len(self.events))
                self.run_start.append(run.positions.start)
                self._add_events(position)
        self.first_event.append(len(self.events))

    def _add_events(self, position: int) -> None:
        _, effects, _, queue = self.profiles[position]
        if queue is None:
            return
        # Predicates are read at issue.
        late_reads = tuple(register for register in effects.reads if register.file in ("R", "UR"))
        for is_result, registers in ((False, late_reads), (True, effects.writes)):
            if not registers:
                continue
            event = 1 << len(self.events)
            self.events.append(_Event(position, is_result))
            self.by_queue[queue.name, is_result] |= event
            for register in registers:
                (self.writing if is_result else self.reading)[register] |= event

    def waits(self) -> list[_Wait]:
        entering = dict.fromkeys(self.runs, 0)
        found: dict[int, list[_Wait]] = {}
        work, queued = sorted(self.runs), set(self.runs)
        while work:
            start = heappop(work)
            queued.remove(start)
            found[start], leaving = self._follow(self.runs[start], entering[start])
            for successor in self.runs[start].successors:
                if leaving & ~entering[successor] and successor not in queued:
                    queued.add(successor)
                    heappush(work, successor)
                entering[successor] |= leaving
        return [wait for waits in found.values() for wait in waits]

    def _follow(self, run: Run, pending: Events) -> tuple[list[_Wait], Events]:
        waits = []
        for position in run.positions:
            if pending and (blocking := pending & self._hazards(position)):
                needed = 0
                while blocking:
                    number = self._most_recent(blocking, position)
                    needed |= 1 << number
                    pending &= ~self._done_with(number, position)
                    blocking &= pending
                waits.append(_Wait(position, needed, pending))
            if self.profiles[position].queue:
                pending |= self._between(position, position + 1)
        return waits, pending

    def _hazards(self, position: int) -> Events:
        _, effects, _, queue = self.profiles[position]
        read_after_write = overwritten = 0
        for register in effects.reads:
            read_after_write |= self.writing.get(register, 0)
        for register in effects.writes:
            overwritten |= self.writing.get(register, 0) | self.reading.get(register, 0)
        if queue and overwritten:
            overwritten &= ~self.by_queue[queue.name, False]
            if queue.in_order:
                overwritten &= ~self.by_queue[queue.name, True]
        return read_after_write | overwritten

    def _between(self, start: int, end: int) -> Events:
        return (1 << self.first_event[end]) - (1 << self.first_event[start])

    def _most_recent(self, events: Events, position: int) -> int:
        return (events & self._between(0, position) or events).bit_length() - 1

    def _done_with(self, number: int, waiter: int) -> Events:
        """This event, and those that its queue must have finished before it."""
        position, is_result = self.events[number]
        queue = self.profiles[position].queue
        assert queue is not None
        kinds = self.by_queue[queue.name, False]
        if is_result and queue.in_order:
            kinds |= self.by_queue[queue.name, True]
        start = self.run_start[position]
        if start <= waiter <= position:
            start = waiter  # The event is from the trip before, and what precedes the waiter has run again.
        return 1 << number | kinds & self._between(start, position + 1)


class _Clock:
    """A rough time for each position, and the innermost loop around it."""

    def __init__(self, profiles: Sequence[Profile], runs: Sequence[Run]) -> None:
        self.profiles = profiles
        self.times = [0, *accumulate(profile.timing.interval for profile in profiles)]
        self.loop = [run.loop for run in runs for _ in run.positions]
        self.depth = [run.depth for run in runs for _ in run.positions]

    def remaining(self, event: _Event, position: int) -> int:
        """The cycles that an event still needs when the warp reaches this position."""
        _, _, timing, queue = self.profiles[event.position]
        delay = _RESULT_DELAYS.get(queue.name, timing.latency) if queue and event.is_result else _READ_DELAY
        elapsed = self.times[position] - self.times[event.position]
        if event.position >= position:
            loop = self.loop[event.position]
            if position not in loop:
                return 0
            elapsed += self.times[loop.stop] - self.times[loop.start]
        return max(0, delay - elapsed)

    def weight(self, first: int, second: int) -> int:
        """How often one position follows the other, relatively."""
        return int(_LOOP_WEIGHT ** min(self.depth[first], self.depth[second], 4))


def _share_out(events: list[_Event], waits: list[_Wait], clock: _Clock, free: list[int]) -> dict[int, int]:
    """A scoreboard for each event that something waits for. Inner loops choose first."""
    awaited = 0
    for wait in waits:
        awaited |= wait.needed
    costs = _sharing_costs(events, waits, clock, awaited)
    # A wait in a loop for something from before it matters once, so ptxas keeps one scoreboard for those.
    chosen = {
        number: free[-1]
        for position, needed, _ in waits
        if all(clock.depth[events[n].position] < clock.depth[position] for n in _members(needed))
        for number in _members(needed)
    }
    for number in sorted(_members(awaited), key=lambda n: (-clock.depth[events[n].position], n)):
        if number in chosen:
            continue
        cost = dict.fromkeys(free, 0.0)
        for rival, delay in costs[number].items():
            if rival in chosen:
                cost[chosen[rival]] += delay
        chosen[number] = min(free, key=cost.__getitem__)
    return chosen


def _sharing_costs(
    events: list[_Event], waits: list[_Wait], clock: _Clock, awaited: Events
) -> dict[int, dict[int, float]]:
    costs: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for position, needed, bystanders in waits:
        numbers = list(_members(needed))
        anyway = max(clock.remaining(events[number], position) for number in numbers)
        for rival, _ in zip(_members(bystanders & awaited), range(_MOST_RIVALS), strict=False):
            event = events[rival]
            # Any event may be late, so sharing is never quite free.
            delay = max(clock.remaining(event, position) - anyway, 0) + 1
            delay *= clock.weight(event.position, position)
            for number in numbers:
                costs[number][rival] += delay
                costs[rival][number] += delay
    return costs
