"""What a launch's result must hold to. One that does not is unusable, and is never corrected."""

from collections.abc import Iterator

from sassperf.estimates import LaunchEstimate

OVER_PEAK = 1.05
"""Sampling leaves a resource that is always busy this near to its peak."""
_SPOILING = ("launch-cut", "traffic-cut", "outside-buffer", "call-not-followed")


def why_unusable(launch: LaunchEstimate, work_dealt: float) -> str | None:
    """`work_dealt` is the work that the SMs were given, over the work that the grid has."""
    return next(_failures(launch, work_dealt), None)


def _failures(launch: LaunchEstimate, work_dealt: float) -> Iterator[str]:
    yield from (each.message for each in launch.assumptions if each.code in _SPOILING)
    if work_dealt * OVER_PEAK < 1:
        yield f"only {work_dealt:.0%} of the grid's work was timed, which is a fault of sassperf"
    shares = [*launch.loads.items(), *((each.level, each.peak_share) for each in launch.traffic)]
    if launch.roofline:
        shares.append((launch.roofline.kind, launch.roofline.tflops / launch.roofline.peak_tflops))
    name, share = max(shares, key=lambda each: each[1])
    if share > OVER_PEAK:
        yield f"the simulation has {name} at {share:.0%} of its peak, which is a fault of sassperf"
