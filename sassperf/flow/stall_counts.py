"""Stall counts, by the rules that ptxas's own output shows. docs/control-words.md lists them."""

from collections.abc import Sequence
from itertools import pairwise

from sassperf.flow.hazards import LONGEST_STALL, Profile, Run
from sassperf.flow.scoreboards import ScoreboardUse
from sassperf.isa.operands import Descriptor, Register

# Cycles on top of the producer's latency, by where its result has to go.
_TO_ANOTHER_PIPE = 1
_TO_TENSOR = 3
_TO_ISSUE_STAGE = 9
_FROM_UNIFORM = {"uniform": 0, "memory": 5, "tensor": 5, "control": 5}
_FROM_UNIFORM_TO_OTHERS = 2
_SCOREBOARD_SETUP = 2
_MEMORY_INTERVAL = 4
_LEAST_STALL = {"DEPBAR": 4, "WARPSYNC": 5, "BSYNC": 5, "BREAK": 5, "BRA": 5, "EXIT": 5, "CALL": 5, "RET": 5}
_BARRIER_INTERVAL = 6
_SHORTEST_YIELD = 3


def stall_counts(run: Run, profiles: Sequence[Profile], uses: Sequence[ScoreboardUse]) -> list[int]:
    schedule = _Schedule()
    times = [schedule.issue(profiles[position], uses[position]) for position in run.positions]
    times.append(schedule.drained())
    # What one stall count cannot hold goes to the instruction before, which is why ptxas inserts NOPs.
    for n in reversed(range(1, len(times) - 1)):
        times[n] = max(times[n], times[n + 1] - LONGEST_STALL)
    return [min(later - earlier, LONGEST_STALL) for earlier, later in pairwise(times)]


def yields(profile: Profile, stall: int) -> bool:
    if any(slot.reuse for slot in profile.effects.slots):
        return False
    plain = profile.queue is None and profile.timing.pipe not in ("tensor", "control")
    return stall >= (_SHORTEST_YIELD if plain else 12)


class _Schedule:
    """One warp's way through a run, if no scoreboard ever holds it up."""

    def __init__(self) -> None:
        self.next = 0
        self.written: dict[Register, tuple[int, Profile]] = {}
        self.unit_free: dict[str, int] = {}
        self.scoreboard_set: dict[int | None, int] = {}

    def issue(self, profile: Profile, use: ScoreboardUse) -> int:
        operation, effects, timing, queue = profile
        unit, interval = _unit(profile)
        time = max(self.next, self.unit_free.get(unit, 0))
        for register in effects.reads:
            if register in self.written:
                issued, producer = self.written[register]
                time = max(time, issued + _latency(producer, profile, register))
        if use.wait_mask:
            for scoreboard, issued in self.scoreboard_set.items():
                if scoreboard is not None and use.wait_mask >> scoreboard & 1:
                    time = max(time, issued + _SCOREBOARD_SETUP)
        for register in effects.writes:
            if queue is None and not _is_asynchronous(profile):
                self.written[register] = time, profile
            else:
                self.written.pop(register, None)
        self.scoreboard_set[use.read] = self.scoreboard_set[use.write] = time
        self.unit_free[unit] = time + interval
        self.next = time + _LEAST_STALL.get(operation.opcode, 1)
        return time

    def drained(self) -> int:
        """ptxas lets no result of fixed latency be outstanding at the end of a run."""
        done = (issued + producer.timing.latency for issued, producer in self.written.values())
        return max(self.next, *done, 0)


def _is_asynchronous(profile: Profile) -> bool:
    """A warpgroup MMA: the code's own WARPGROUP.DEPBAR waits for it."""
    return any(isinstance(operand, Descriptor) for operand in profile.operation.operands)


def _unit(profile: Profile) -> tuple[str, int]:
    """What the instruction holds, and for how long."""
    timing = profile.timing
    if profile.operation.opcode == "BAR":
        return "memory", _BARRIER_INTERVAL
    if timing.pipe == "memory":
        return "memory", _MEMORY_INTERVAL
    return timing.pipe, timing.interval


def _latency(producer: Profile, consumer: Profile, register: Register) -> int:
    latency = producer.timing.latency
    source, destination = producer.timing.pipe, consumer.timing.pipe
    guard = consumer.operation.guard
    if register.file == "P":
        is_guard = guard is not None and guard.register == register
        if is_guard or destination in ("control", "memory", "uniform"):
            return latency + _TO_ISSUE_STAGE
    if source == "uniform":
        return latency + _FROM_UNIFORM.get(destination, _FROM_UNIFORM_TO_OTHERS)
    if (
        source in (destination, "tensor")
        or destination == "special"
        or {source, destination} == {"fma", "fma_heavy"}
    ):
        return latency
    return latency + (_TO_TENSOR if destination == "tensor" else _TO_ANOTHER_PIPE)
