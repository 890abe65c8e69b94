"""Where a launch's time may lie: the model's own error, around the extreme cases of its guesses."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from sassperf.core.code import Code
from sassperf.core.setup import Setup
from sassperf.errors import InputError
from sassperf.estimates import LaunchEstimate
from sassperf.isa.properties import opcodes

if TYPE_CHECKING:
    from sassperf.analysis.launches import LaunchAnalysis

MODEL_ERROR = {"measured": 1.15, "user": 1.25, "published": 1.4, "inferred": 1.6}
"""The factor by which the model may be off either way, by how the GPU's table was checked."""
_STAND_IN_ERROR = 2.0
_EFFORT = 0.2
_LENGTHS = 4
"""A loop of unknown length runs this many times less or more."""
_HOT_SHARE = 0.1
"""Of the atomics that data steers, those on one word: the top of 10,000 keys under Zipf's law."""
_LONG_SEGMENT_SHARE = 0.002
"""Of a sparse matrix's elements, those in its longest row, as in a graph with a few hubs."""
_UNKNOWN_LENGTHS = frozenset({"iterations-assumed", "even-segments"})
_UNKNOWN_WAYS = frozenset(
    {"branch-taken", "branch-not-taken", "branch-divergent", "random-data", "switch-case"}
)


class Range(NamedTuple):
    cycles: tuple[int, int]
    narrowed_by: str | None


def range_of(analysis: "LaunchAnalysis", launch: LaunchEstimate) -> Range:
    codes, gpu = {each.code for each in launch.assumptions}, analysis.gpu
    times = [analysis.cycles]
    for setup in _extreme_cases(analysis, codes):
        # Another path may be one that no launch can take.
        with suppress(InputError):
            times.append(analysis.owner.run_whole(Code(analysis.owner.kernel, setup), _EFFORT).cycles)
    if "tensor-map-unknown" in codes:
        # All that the SMs ask of L2 may come from DRAM.
        times.append(
            max(analysis.cycles, launch.traffic[1].bytes / gpu.constants.dram_bytes_per_cycle / gpu.chip.sms)
        )
    error = _STAND_IN_ERROR if gpu.stands_in_for else MODEL_ERROR[gpu.validation]
    cycles = round(min(times) / error), round(max(times) * error)
    if max(times) / min(times) > error / MODEL_ERROR["measured"] and len(times) > 1:
        lacks_parameters = not codes.isdisjoint(("parameters-unknown", "tensor-map-unknown"))
        return Range(cycles, "the kernel's parameters" if lacks_parameters else "the buffers' contents")
    return Range(cycles, "a table from `sassperf calibrate`" if error > MODEL_ERROR["user"] else None)


def _extreme_cases(analysis: "LaunchAnalysis", codes: set[str]) -> list[Setup]:
    """Every guess at its low case, and every guess at its high one."""
    low = high = usual = analysis.run.setup
    if "data-dependent-address" in codes:
        has_atomics = any(block.has(opcodes("atomic")) for block in analysis.run.program.blocks)
        low = replace(low, ordered_indices=True)
        high = replace(high, ordered_indices=False, hot_share=_HOT_SHARE * has_atomics)
    if not codes.isdisjoint(_UNKNOWN_LENGTHS):
        low = replace(low, default_iterations=max(1, usual.default_iterations // _LENGTHS))
        high = replace(high, default_iterations=usual.default_iterations * _LENGTHS)
    if "even-segments" in codes:
        high = replace(high, long_segment_share=_LONG_SEGMENT_SHARE)
    if not codes.isdisjoint(_UNKNOWN_WAYS):
        low, high = replace(low, path="shortest"), replace(high, path="longest")
    return [each for each in (low, high) if each != usual]
