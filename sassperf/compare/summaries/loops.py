"""Divides a run's time among the kernel's loops and the code outside them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.launches import LaunchAnalysis
from sassperf.assumptions import Assumption
from sassperf.cfg.loops import Loop
from sassperf.compare.summaries.figures import Length, LoopSummary
from sassperf.compare.summaries.stored_code import file_name
from sassperf.compare.summaries.work import contents_of, executed_in, tidy
from sassperf.estimates import LoopEstimate
from sassperf.lint.findings import Finding

_KEPT_SHARE = 0.002
"""The time of a loop with less counts as that of the code around it."""
_SHOWN_STALL_SHARE = 0.05


def loop_summaries(
    analysis: KernelAnalysis, run: LaunchAnalysis, findings: Sequence[Finding]
) -> Iterator[LoopSummary]:
    """The hot loops first, with the figures that `estimate` gives them."""
    hot = {each.loop: each.estimate for each in analysis.hot_loops}
    by_start = {loop.start: loop for loop in run.loops}

    def nest(loop: Loop) -> list[Loop]:
        """It and the loops around it, outwards."""
        parent = by_start.get(loop.parent) if loop.parent is not None else None
        return (
            [loop, *nest(parent)] if parent and parent.end - parent.start > loop.end - loop.start else [loop]
        )

    costly = (
        loop
        for loop in run.loops
        if run.share_of(loop) >= _KEPT_SHARE or _length(loop, analysis, run) == "stand-in"
    )
    kept = dict.fromkeys((*hot, *(each for loop in (*hot, *costly) for each in nest(loop))))
    shares = dict.fromkeys(kept, 0.0)
    for loop in run.loops:
        if holder := next((each for each in nest(loop) if each in kept), None):
            shares[holder] += run.share_of(loop)
    for loop in kept:
        passes = run.profile[loop.header].executions if loop in run.loops else 0
        executed = executed_in(loop.instructions, run.profile, passes) if passes else None
        closing = next(
            (each for each in reversed(loop.instructions) if each.sources and each.address <= loop.end), None
        )
        contents = contents_of(
            executed or [(each, 1, None) for each in loop.instructions],
            (each for each in findings if each.loop_start == loop.start),
        )
        if (estimate := hot.get(loop)) and loop.tensor and not contents["work"].tensor_macs:
            macs = tidy(estimate.macs_per_iteration / estimate.warps)  # Of tcgen05, whose shape is data.
            contents["work"] = replace(contents["work"], tensor_macs=macs)
        length, iterations = (
            _length(loop, analysis, run) if passes else "guessed",
            passes / warps_in(run, analysis),
        )
        own_cycles = shares[loop] * run.cycles
        # One run may lock into a slow phase by chance, and a loop's own figure is the mean of several.
        steady = estimate and estimate.warps == analysis.residency.warps and not analysis.launched
        if (
            estimate
            and steady
            and length == "stand-in"
            and all(each.parent != loop.start for each in run.loops)
        ):
            own_cycles = iterations * estimate.cycles_per_iteration
        yield LoopSummary(
            start=loop.start,
            end=loop.end,
            parent=next((each.start for each in nest(loop)[1:]), None),
            file=closing and file_name(closing.sources[0].file),
            line=closing and closing.sources[0].line,
            hot=loop in hot,
            own_cycles=tidy(own_cycles),
            length=length,
            iterations=tidy(iterations, 6),
            **_timing(loop, estimate, run),
            **contents,
        )


def outside_summary(
    analysis: KernelAnalysis, run: LaunchAnalysis, loops: Sequence[LoopSummary], findings: Iterable[Finding]
) -> LoopSummary:
    listed, starts = analysis.listed.instructions, {loop.start for loop in loops}
    summarised = (
        loop for loop in (*run.loops, *(each.loop for each in analysis.hot_loops)) if loop.start in starts
    )
    inner = {each.address for loop in summarised for each in loop.instructions}
    in_loops = sum(run.share_of(loop) for loop in run.loops if loop.header in inner)
    cycles = max(tidy((1 - in_loops) * run.cycles), 1)
    outside = (each for each in listed if each.address not in inner)
    return LoopSummary(
        start=listed[0].address,
        end=listed[-1].address,
        warps=analysis.residency.warps,
        cycles=cycles,
        own_cycles=cycles,
        length="known",
        bottleneck="no loop",
        assumptions=codes_of(run.estimate.assumptions),
        **contents_of(
            executed_in(outside, run.profile, warps_in(run, analysis)),
            (each for each in findings if each.loop_start is None),
        ),
    )


def warps_in(run: LaunchAnalysis, analysis: KernelAnalysis) -> float:
    entry = run.profile.get(analysis.listed.instructions[0].address)
    return (entry and entry.executions) or 1


def codes_of(assumptions: Iterable[Assumption]) -> tuple[str, ...]:
    return tuple(sorted({each.code for each in assumptions}))


def _length(loop: Loop, analysis: KernelAnalysis, run: LaunchAnalysis) -> Length:
    """A loop that waits for a flag or retries an atomic runs once, in any build."""
    if loop.start in run.guessed_loops:
        return "guessed" if run.trips_of(loop) > 1 else "known"
    if analysis.launched or (
        loop in analysis.typical.loops and loop.start not in analysis.typical.guessed_loops
    ):
        return "known"
    return "stand-in"


def _timing(loop: Loop, estimate: LoopEstimate | None, run: LaunchAnalysis) -> dict[str, Any]:
    if estimate:
        warps, cycles, bottleneck = estimate.warps, estimate.cycles_per_iteration, estimate.bottleneck
        occupancy, stalls, assumptions = estimate.tensor_pipe_occupancy, estimate.stalls, estimate.assumptions
    else:
        timing = run.iteration_of(loop).timing
        warps, cycles, bottleneck = timing.warps, timing.cycles, timing.bottleneck
        occupancy, stalls, assumptions = timing.pipe_cycles.get("tensor", 0) / cycles, timing.stalls, ()
    return {
        "warps": max(warps, 1),
        "cycles": max(tidy(cycles), 1),
        "bottleneck": bottleneck,
        "tensor_occupancy": tidy(occupancy, 4),
        "stalls": {name: round(each) for name, each in stalls.items() if each >= _SHOWN_STALL_SHARE * cycles},
        "assumptions": codes_of(assumptions),
    }
