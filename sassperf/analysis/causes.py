"""The instructions that have most to do with a bottleneck. A line that waits may not be at fault."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from sassperf.analysis.hold_ups import contention, serial_code
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.core import _native
from sassperf.core.banks import SECTOR_BYTES
from sassperf.core.machine import timing_of
from sassperf.estimates import Cause
from sassperf.isa.instruction import Instruction, own_line

_Measure = Callable[[_native.Totals], float]

_RESOURCES: dict[str, _Measure] = {
    "dram": lambda totals: totals.dram_bytes,
    "l2": lambda totals: totals.tally.l2_sectors,
    "global-memory": lambda totals: totals.tally.l2_sectors,
    "l1": lambda totals: totals.lines + totals.wavefronts,
    "shared-memory": lambda totals: totals.lines + totals.wavefronts,
    "constant-memory": lambda totals: totals.replays,
    "issue": lambda totals: totals.tally.executions,
}
_PIPES = {"tensor": "tensor", "fma": "fma fma_heavy fma_both fp16", "alu": "alu", "fp64": "fp64"}
_PIPES |= {"special": "special lookup"}
_WAITS = ("latency", "barrier", "too-few-blocks")
_LEAST_SHARE = 0.05


def leading_cause(analysis: KernelAnalysis) -> Cause | None:
    """Of the launch, or else of the hottest loop."""
    code = analysis.kernel.instructions
    if launched := analysis.launched:
        if launched.estimate.unusable:
            return None
        return _cause(analysis, launched.estimate.bottleneck, launched.result.instructions)
    if not analysis.loops:
        return None
    loop = analysis.loops[0]
    inside = {each.address for each in loop.loop.instructions}
    totals = (each for each in loop.steady.result.instructions if code[each.instruction].address in inside)
    return _cause(analysis, loop.estimate.bottleneck, totals)


def _cause(analysis: KernelAnalysis, bottleneck: str, totals: Iterable[_native.Totals]) -> Cause | None:
    code, totals = analysis.kernel.instructions, list(totals)
    held = _held(analysis, bottleneck)

    def amount(each: _native.Totals) -> float:
        if held:
            return held.get(code[each.instruction].address, 0)
        if bottleneck in _PIPES:
            timing = timing_of(code[each.instruction].operation, analysis.gpu)
            return each.tally.executions * timing.interval * (timing.pipe in _PIPES[bottleneck].split())
        return _RESOURCES[bottleneck](each) if bottleneck in _RESOURCES else each.tally.caused

    if not held and bottleneck not in (*_RESOURCES, *_PIPES, *_WAITS):
        return None
    amounts = {each.instruction: amount(each) for each in totals}
    whole = sum(sum(each.tally.stalls) for each in totals) if bottleneck in _WAITS else sum(amounts.values())
    groups: dict[object, list[_native.Totals]] = defaultdict(list)
    for each in totals:
        if amounts[each.instruction]:
            groups[_kind(code[each.instruction])].append(each)
    group = max(
        groups.values(), key=lambda members: sum(amounts[each.instruction] for each in members), default=[]
    )
    part = sum(amounts[each.instruction] for each in group)
    if not part or part < _LEAST_SHARE * whole:
        return None
    first = code[max(group, key=lambda each: amounts[each.instruction]).instruction]
    source, ideal = own_line(first.sources), sum(each.ideal_wavefronts for each in group)
    # All lanes reading one word use little of its sector too, and no layout changes that.
    scattered = [each for each in group if each.sectors > each.tally.executions and each.used_bytes]
    asked = SECTOR_BYTES * sum(each.sectors for each in scattered)
    return Cause(
        resource=None if bottleneck in _WAITS else bottleneck,
        share=round(part / whole, 4),
        address=first.address,
        opcode=first.operation.opcode,
        instructions=len(group),
        file=source.file if source else None,
        line=source.line if source else None,
        conflict_degree=round(sum(each.wavefronts for each in group) / ideal, 2) if ideal else 1,
        sector_use=round(sum(each.used_bytes for each in scattered) / asked, 3) if asked else None,
    )


def _held(analysis: KernelAnalysis, bottleneck: str) -> dict[int, float]:
    launch = analysis.launched
    if launch and bottleneck == "serial-section":
        return {address: launch.profile[address].share for address in serial_code(launch)}
    return contention(launch) if launch and bottleneck == "atomics" else {}


def _kind(instruction: Instruction) -> object:
    """The copies of an unrolled instruction count as one."""
    return own_line(instruction.sources), instruction.operation.opcode
