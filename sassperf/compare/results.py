"""The results of `diff` and `check`. They mirror the JSON that docs/comparing.md describes."""

from dataclasses import dataclass
from typing import Literal

from sassperf.estimates import Problem

Verdict = Literal["regressed", "removed", "improved", "added", "unchanged"]


@dataclass(frozen=True, slots=True)
class LoopFigures:
    """One build's side of a compared loop."""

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


@dataclass(frozen=True, slots=True)
class LoopChange:
    old: LoopFigures
    new: LoopFigures
    change: float
    basis: str
    work_ratio: float
    """The work of a warp's trip in the new build, over that in the old."""


@dataclass(frozen=True, slots=True)
class KernelChange:
    id: str
    name: str
    input: str
    arch: str
    gpu: str
    gpu_validation_text: str
    verdict: Verdict
    change: float | None = None
    """The relative change in cycles per unit of `basis`; None for a kernel that is added or removed."""
    basis: str | None = None
    """`macs`, `bytes`, `step`, `iteration` or `operations`."""
    threshold: float | None = None
    old_name: str | None = None
    """Where it has been renamed."""
    causes: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    """The budgets that it breaks."""
    loops: tuple[LoopChange, ...] = ()
    """The hot loops; the one that decides the verdict is first."""

    @property
    def failed(self) -> bool:
        return self.verdict in ("regressed", "removed") or bool(self.violations)


@dataclass(frozen=True, slots=True)
class Comparison:
    kernels: tuple[KernelChange, ...]
    """The failures first."""
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    compared: bool = True
    """False where only budgets were checked, so that every kernel counts as added."""
    updated: bool = False
    """The baseline now holds this build, so only a broken budget fails."""

    @property
    def failures(self) -> tuple[KernelChange, ...]:
        return tuple(each for each in self.kernels if (each.violations if self.updated else each.failed))

    @property
    def passed(self) -> bool:
        return not self.errors and not self.failures

    def __str__(self) -> str:
        """The table that the command prints, for the message of a failed assertion."""
        from sassperf.report.comparisons import comparison_text

        return comparison_text(self)
