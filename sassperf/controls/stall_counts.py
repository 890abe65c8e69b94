"""Stall counts, by the rules that ptxas's own output shows."""

from collections.abc import Sequence
from itertools import pairwise

from sassperf.controls.hazards import LONGEST_STALL, Profile, Run
from sassperf.controls.scoreboards import ScoreboardUse
from sassperf.isa.matrix import matrix_of
from sassperf.isa.operands import Register
from sassperf.isa.properties import opcodes

# Cycles on top of the producer's latency, by where its result has to go.
_TO_ANOTHER_PIPE = 1
_TO_TENSOR = 3
_TO_OR_FROM_HALF_ON_TENSOR = 2
_TO_ISSUE_STAGE = 9
_TO_UNIFORM_GUARD = 3
_FROM_UNIFORM = {"uniform": 0, "memory": 5, "tensor": 5, "control": 5}
_FROM_UNIFORM_TO_OTHERS = 2
_READS_PREDICATES_AT_ISSUE = opcodes("vote")
_UNIFORM_MOVES = frozenset({"UMOV", "ULDC"})
_UNIFORM_MOVE_LATENCY = 2

# The least cycles between two instructions.
_SCOREBOARD_SETUP = 2
_MMA_READS_SOURCES = 7
_MEMORY_INTERVAL = 4
_LONGEST_QUEUE_INTERVAL = 8
_LEAST_STALL = {"DEPBAR": 4, "WARPSYNC": 5, "BSYNC": 5, "BREAK": 5, "BRA": 5, "EXIT": 5, "CALL": 5, "RET": 5}
_AFTER_BARRIER = dict.fromkeys(("memory", "control", "none"), 6)
_AFTER_ARRIVE = {"warpgroup": 6}
_AFTER_WARPGROUP_WAIT = dict.fromkeys(("control", "none", "warpgroup-sync"), 2)
_WARPGROUP_INTERVAL = 4
_WARPGROUP_MMA_TO_WAIT = 3

_SHORTEST_YIELD = 3
_ALWAYS_YIELDS = 12


def stall_counts(run: Run, profiles: Sequence[Profile], uses: Sequence[ScoreboardUse]) -> list[int]:
    schedule = _Schedule()
    times = [schedule.issue(profiles[position], uses[position]) for position in run.positions]
    times.append(schedule.drained())
    stalls = [later - earlier for earlier, later in pairwise(times)]
    return _spread(stalls, profiles[run.positions.start : run.positions.stop])


def _spread(stalls: list[int], profiles: Sequence[Profile]) -> list[int]:
    """ptxas inserts NOPs to hold what one stall count cannot. Any other excess is left to the pipe."""
    is_nop = [profile.operation.opcode in opcodes("padding") for profile in profiles]
    for n in reversed(range(1, len(stalls))):
        excess = stalls[n] - LONGEST_STALL
        if is_nop[n] and excess >= 0:
            excess = max(excess, min(LONGEST_STALL - stalls[n - 1], stalls[n] - 1))
        if excess > 0 and (is_nop[n] or (is_nop[n - 1] and not profiles[n].effects.writes)):
            stalls[n] -= excess
            stalls[n - 1] += excess
    return [min(stall, LONGEST_STALL) for stall in stalls]


def yields(profile: Profile, stall: int) -> bool:
    if any(slot.reuse for slot in profile.effects.slots):
        return False
    plain = profile.queue is None and profile.timing.pipe not in ("tensor", "control")
    return stall >= (_SHORTEST_YIELD if plain else _ALWAYS_YIELDS)


class _Schedule:
    """One warp's way through a run, if no scoreboard ever holds it up."""

    def __init__(self) -> None:
        self.next = 0
        self.written: dict[Register, tuple[int, Profile]] = {}
        self.read_by_mma: dict[Register, int] = {}
        self.unit_free: dict[str, int] = {}
        self.scoreboard_set: dict[int, int] = {}

    def issue(self, profile: Profile, use: ScoreboardUse) -> int:
        unit, holds = _unit(profile)
        time = max(self.next, self.unit_free.get(unit, 0), self._operands_ready(profile))
        if profile.operation.opcode in opcodes("call"):
            time = max(time, self.drained())
        for scoreboard, issued in self.scoreboard_set.items():
            if use.wait_mask >> scoreboard & 1:
                time = max(time, issued + _SCOREBOARD_SETUP)
        self._note_registers(profile, unit, time)
        for used in (use.read, use.write):
            if used is not None:
                self.scoreboard_set[used] = time
        for held, cycles in holds.items():
            self.unit_free[held] = max(self.unit_free.get(held, 0), time + cycles)
        self.next = time + _LEAST_STALL.get(profile.operation.opcode, 1)
        return time

    def _note_registers(self, profile: Profile, unit: str, time: int) -> None:
        for register in profile.effects.writes:
            # A warpgroup MMA is waited for by the code's own WARPGROUP.DEPBAR.
            if profile.queue is None and unit != "warpgroup":
                self.written[register] = time, profile
            else:
                self.written.pop(register, None)
        if unit == "tensor" and not _is_half_on_tensor(profile):
            self.read_by_mma.update(dict.fromkeys(profile.effects.reads, time + _MMA_READS_SOURCES))

    def _operands_ready(self, profile: Profile) -> int:
        ready = 0
        for register in profile.effects.reads:
            if register in self.written:
                issued, producer = self.written[register]
                ready = max(ready, issued + _latency(producer, profile, register))
        if self.read_by_mma and profile.queue is None and profile.timing.pipe != "tensor":
            overwritten = (each for each in profile.effects.writes if each.file == "R")
            ready = max([ready, *(self.read_by_mma.get(each, 0) for each in overwritten)])
        return ready

    def drained(self) -> int:
        """At the end of a run, ptxas lets every result become ready for whatever might read it."""
        ready = (
            issued + _longest_latency(producer, each) for each, (issued, producer) in self.written.items()
        )
        return max(self.next, *ready, 0)


def _unit(profile: Profile) -> tuple[str, dict[str, int]]:
    """The unit that an instruction needs, and for how long it holds up those of each unit."""
    operation, effects, timing, queue = profile
    if operation.opcode in opcodes("barrier"):
        return "control", _AFTER_BARRIER
    if operation.opcode in opcodes("mma_wait", "mma_fence"):
        return "warpgroup-sync", _AFTER_ARRIVE if "ARRIVE" in operation.modifiers else _AFTER_WARPGROUP_WAIT
    if timing.pipe == "tensor" and (matrix := matrix_of(operation)) and matrix.kind == "warpgroup":
        interval = max(_WARPGROUP_INTERVAL, matrix.n // 8 - _WARPGROUP_INTERVAL)
        return "warpgroup", {"warpgroup": interval, "warpgroup-sync": _WARPGROUP_MMA_TO_WAIT}
    if operation.opcode in _UNIFORM_MOVES:
        return "", {}
    if timing.pipe == "memory":
        is_filler = effects.guarded and not effects.reads
        return "memory", {} if is_filler else {"memory": _MEMORY_INTERVAL}
    if queue and timing.pipe != "tensor":
        return queue.name, {queue.name: min(timing.interval, _LONGEST_QUEUE_INTERVAL)}
    return timing.pipe, {timing.pipe: timing.interval}


def _latency(producer: Profile, consumer: Profile, register: Register) -> int:
    latency = producer.timing.latency
    source, destination = producer.timing.pipe, consumer.timing.pipe
    if register.file == "P" and _needs_at_issue(consumer, register):
        return max(latency, _longest_latency(producer, register))
    if register.file == "UP" and _is_guard(consumer, register):
        return latency + _TO_UNIFORM_GUARD
    if source == "uniform":
        if producer.operation.opcode in _UNIFORM_MOVES and destination != "memory":
            return _UNIFORM_MOVE_LATENCY
        if not any(each.file in ("R", "P") for each in producer.effects.reads):
            latency += _FROM_UNIFORM.get(destination, _FROM_UNIFORM_TO_OTHERS)
        return latency
    if source == destination or destination == "special" or {source, destination} == {"fma", "fma_heavy"}:
        return latency
    if _is_half_on_tensor(producer) or _is_half_on_tensor(consumer):
        return latency + _TO_OR_FROM_HALF_ON_TENSOR
    if source == "tensor":
        return latency
    return latency + (_TO_TENSOR if destination == "tensor" else _TO_ANOTHER_PIPE)


def _longest_latency(producer: Profile, register: Register) -> int:
    latency = producer.timing.latency
    if register.file != "R":
        return min(latency + _TO_ISSUE_STAGE, max(latency, LONGEST_STALL - 1))
    if producer.timing.pipe == "tensor":
        return latency + _TO_OR_FROM_HALF_ON_TENSOR * _is_half_on_tensor(producer)
    return latency + _TO_TENSOR


def _is_guard(consumer: Profile, predicate: Register) -> bool:
    guard = consumer.operation.guard
    return guard is not None and guard.register == predicate


def _needs_at_issue(consumer: Profile, predicate: Register) -> bool:
    if consumer.timing.pipe in ("control", "memory", "uniform"):
        return True
    return consumer.operation.opcode in _READS_PREDICATES_AT_ISSUE or _is_guard(consumer, predicate)


def _is_half_on_tensor(profile: Profile) -> bool:
    return "MMA" in profile.operation.modifiers
