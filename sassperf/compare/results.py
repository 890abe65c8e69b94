"""The results of `diff` and `check`. They mirror the JSON, field for field."""

from dataclasses import dataclass
from typing import Literal

from sassperf.compare.wording import plain_text
from sassperf.estimates import Problem

Verdict = Literal[
    "cannot compare", "regressed", "suspect", "removed", "improved", "added", "not gated", "unchanged"
]


@dataclass(frozen=True, slots=True)
class LoopFigures:
    """One build's side of a compared loop, or of the code outside loops."""

    start: int
    end: int
    file: str | None
    line: int | None
    warps: int
    cycles_per_iteration: float
    tensor_pipe_occupancy: float
    bottleneck: str
    assumptions: tuple[str, ...]
    """Their codes."""
    iterations: float = 1
    """Those of one warp: in the launch, or with the stand-ins."""
    share: float | None = None
    """Its part of the build's time; None if it is counted inside another part."""


@dataclass(frozen=True, slots=True)
class LoopChange:
    """A loop that both builds have, or the code outside loops."""

    old: LoopFigures
    new: LoopFigures
    change: float
    """The relative change in its own cycles for the same work."""
    basis: str
    """The unit of that work."""
    work_ratio: float
    """The work of a warp's iteration in the new build, over that in the old."""


@dataclass(frozen=True, slots=True)
class KernelChange:
    """The verdict on one kernel, or on one launch of it."""

    id: str
    """Stable across rebuilds."""
    name: str
    input: str
    arch: str
    gpu: str
    gpu_validation_text: str
    verdict: Verdict
    """One of those in docs/ci.md. Without a baseline, a kernel that can be estimated is `added`."""
    change: float | None = None
    """The relative change in cycles times count: 0.26 is 26% slower. None if nothing was compared."""
    basis: str | None = None
    """`launch`, or else the unit of work of the part that decides: `macs`, `bytes`, `step` or `iteration`."""
    threshold: float | None = None
    """The change that is let through."""
    old_name: str | None = None
    """Where it has been renamed."""
    causes: tuple[str, ...] = ()
    """Sentences on what differs, the likeliest cause first."""
    violations: tuple[str, ...] = ()
    """The budgets that it breaks."""
    loops: tuple[LoopChange, ...] = ()
    """The part that has most to do with the verdict, and then the hot loops."""
    launch: str | None = None
    """The launch's name."""
    old_cycles: int | None = None
    """Of the launch. Without one: of the warps on one SM, with the stand-ins."""
    new_cycles: int | None = None
    """The same for the new build. Without a launch, it is scaled to the old build's work."""
    old_microseconds: float | None = None
    """With a launch."""
    new_microseconds: float | None = None
    warnings: tuple[str, ...] = ()
    """How a guess could turn a pass into a failure, or the reverse."""
    assumptions: tuple[str, ...] = ()
    """The codes of those behind the new build's figures."""
    old_count: int | None = None
    """How often the program made the launch."""
    new_count: int | None = None
    new_cycles_range: tuple[int, int] | None = None
    """The new launch's `cycles_range`."""

    @property
    def failed(self) -> bool:
        return self.verdict in ("cannot compare", "regressed", "suspect", "removed") or bool(self.violations)


@dataclass(frozen=True, slots=True)
class Total:
    """The time of all launches, each as often as it is made, with those that were added or removed."""

    old_microseconds: float
    new_microseconds: float
    change: float
    left_out: int
    """The launches that cannot be compared or are not gated."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """Two builds, or a build and its baseline or budgets."""

    kernels: tuple[KernelChange, ...]
    """The failures first."""
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    compared: bool = True
    """False where only budgets were checked, so that every kernel counts as added."""
    updated: bool = False
    """The baseline now holds this build, so only a broken budget fails."""
    total: Total | None = None
    """Where several launches on one GPU are compared."""

    @property
    def failures(self) -> tuple[KernelChange, ...]:
        return tuple(each for each in self.kernels if (each.violations if self.updated else each.failed))

    @property
    def passed(self) -> bool:
        return not self.errors and not self.failures

    def __str__(self) -> str:
        """The verdicts and their causes, for the message of a failed assertion."""
        return plain_text(self)
