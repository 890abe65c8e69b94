"""What limits a launch, so that a slow one without a finding is not passed over in silence."""

from collections import defaultdict

from sassperf.analysis.causes import leading_cause
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.isa.instruction import SourceLine, own_line
from sassperf.lint.findings import Limit, LineShare

_MOST_LINES = 3
_LEAST_SHARE = 0.05
_WAITS = ("short_scoreboard", "long_scoreboard", "barrier", "gmma")


def limit_of(analysis: KernelAnalysis) -> Limit | None:
    """None without a usable launch."""
    launch = analysis.launched.estimate if analysis.launched else None
    if not (launch and launch.floor_cycles is not None and launch.floor_set_by):
        return None
    return Limit(
        input=analysis.listed.input,
        kernel=analysis.listed.name,
        launch=launch.name,
        count=launch.count,
        microseconds=launch.microseconds,
        floor_microseconds=round(launch.floor_cycles / launch.clock_mhz, 3),
        floor_set_by=launch.floor_set_by,
        bottleneck=launch.bottleneck,
        cause=leading_cause(analysis),
        lines=_lines(analysis),
    )


def _lines(analysis: KernelAnalysis) -> tuple[LineShare, ...]:
    """A wait counts for the line that is waited for."""
    assert analysis.launched is not None
    launch = analysis.launched
    shares: dict[SourceLine, float] = defaultdict(float)
    for instruction in analysis.kernel.instructions:
        if (own := launch.profile.get(instruction.address)) and (line := own_line(instruction.sources)):
            waits = sum(own.stalls.get(name, 0) for name in _WAITS) if own.waited_for is not None else 0
            shares[line] += own.share - waits + own.caused - launch.held.get(instruction.address, 0)
    ranked = sorted(shares.items(), key=lambda each: -each[1])[:_MOST_LINES]
    return tuple(LineShare(*line, round(share, 4)) for line, share in ranked if share >= _LEAST_SHARE)
