"""The results of `explain`. They mirror the JSON that docs/explain.md describes, field for field."""

from collections.abc import Mapping
from dataclasses import dataclass

from sassperf.estimates import KernelEstimate, LoopEstimate, RecurrenceEstimate


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class ControlWord:
    text: str
    stall: int
    yields: bool
    waits_on: tuple[int, ...]
    """The scoreboards that must be clear before the instruction issues."""
    read_scoreboard: int | None
    write_scoreboard: int | None


@dataclass(frozen=True, slots=True)
class InstructionProfile:
    """One instruction, averaged over the warps and over a few steady trips."""

    address: int
    text: str
    control: ControlWord
    pipe: str
    executions: float
    """Per warp and trip; 0 off the path that the warps take."""
    issue_cycle: float | None
    """From the first issue of the warp's trip."""
    stall_cycles: float
    """Between the warp's previous issue and this one."""
    stalls: Mapping[str, float]
    """The same by reason, largest first."""
    waited_for: int | None
    """The address of the instruction whose scoreboard held this one up the longest."""
    wavefronts: float
    ideal_wavefronts: float
    in_recurrence: bool
    source: Place | None
    """In the kernel's own file: for code inlined from a header, the line that calls it."""

    @property
    def cycles(self) -> float:
        """Its share of a warp's trip."""
        return self.executions * (1 + self.stall_cycles)

    @property
    def conflict_degree(self) -> float:
        return self.wavefronts / self.ideal_wavefronts if self.ideal_wavefronts else 1


@dataclass(frozen=True, slots=True)
class SourceCost:
    file: str
    line: int
    instructions: float
    cycles: float
    share: float
    reason: str | None
    """What the line's instructions mostly stall for."""


@dataclass(frozen=True, slots=True)
class WhatIf:
    """The loop simulated again with one thing changed."""

    name: str
    description: str
    warps: int
    cycles_per_iteration: float
    speedup: float
    """Trips per cycle over all warps, against the loop as it is."""
    tensor_pipe_occupancy: float
    bottleneck: str


@dataclass(frozen=True, slots=True)
class Event:
    """One issue, and the cycles for which the warp stalled before it."""

    cycle: int
    address: int
    stalls: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class WarpLane:
    warp: int
    scheduler: int
    events: tuple[Event, ...]


@dataclass(frozen=True, slots=True)
class Span:
    cycle: int
    cycles: int
    warp: int
    address: int


@dataclass(frozen=True, slots=True)
class PipeLane:
    pipe: str
    scheduler: int | None
    """None for a unit that serves the whole SM."""
    spans: tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Timeline:
    """A stretch of the steady state, from cycle 0. What straddles either end is included."""

    cycles: int
    trip_starts: tuple[int, ...]
    """When the first of the warps begins each trip."""
    warps: tuple[WarpLane, ...]
    pipes: tuple[PipeLane, ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    """A hot loop, or the whole of a kernel that has no loop."""

    loop: LoopEstimate | None
    instructions: tuple[InstructionProfile, ...]
    recurrence: RecurrenceEstimate | None
    source_lines: tuple[SourceCost, ...]
    what_ifs: tuple[WhatIf, ...]
    timeline: Timeline


@dataclass(frozen=True, slots=True)
class ExplainedKernel:
    estimate: KernelEstimate
    explanations: tuple[Explanation, ...]
