"""The figures that take further simulations: other warp counts, and the extreme paths."""

from dataclasses import replace
from math import prod

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.loops import LoopAnalysis
from sassperf.analysis.occupancy import occupancy
from sassperf.analysis.residency import counted_registers
from sassperf.core.code import Code
from sassperf.estimates import LoopDetails, PathEstimate, RecurrenceEstimate, WarpCount

_USUAL_WARP_COUNTS = (4, 8, 16)
_USUAL_BLOCK_COUNTS = (1, 2, 4)
_GUESSED_WAYS = ("branch-taken", "branch-not-taken", "branch-divergent", "slow-path-cold", "switch-case")
_MUCH = 1.2


def details_of(loop: LoopAnalysis) -> LoopDetails:
    if loop.owner.launch:
        return LoopDetails((), (), _recurrence(loop))
    counts = tuple(_with_warps(loop, warps) for warps in _warp_counts(loop))
    return LoopDetails(counts, _paths(loop), _recurrence(loop))


def _warp_counts(loop: LoopAnalysis) -> list[int]:
    """The present count, and some usual ones that an SM has room for."""
    residency = loop.owner.residency
    usual: tuple[int, ...] = _USUAL_WARP_COUNTS
    if loop.owner.has_fixed_block:
        usual = tuple(blocks * residency.block_warps for blocks in _USUAL_BLOCK_COUNTS)
    kernel = loop.owner.listed
    registers = kernel.resources.registers or counted_registers(kernel, loop.gpu)
    return sorted({residency.warps, *(warps for warps in usual if _fits(loop.owner, warps, registers))})


def _fits(analysis: KernelAnalysis, warps: int, registers: int) -> bool:
    if warps > analysis.gpu.limits.warps:
        return False
    other = analysis.with_warps(warps).residency
    room = occupancy(
        analysis.gpu, prod(other.block), registers, other.shared_per_block, barriers=analysis.listed.barriers
    )
    return warps <= room.warps_per_sm and warps % other.block_warps == 0


def _with_warps(loop: LoopAnalysis, warps: int) -> WarpCount:
    figures = loop.with_warps(warps).estimate
    return WarpCount(
        warps,
        figures.cycles_per_iteration,
        figures.tensor_pipe_occupancy,
        figures.peak_share,
        figures.bottleneck,
    )


def _paths(loop: LoopAnalysis) -> tuple[PathEstimate, ...]:
    """Only where a branch had to be guessed, and the ways through the body differ much."""
    if not any(each.code in _GUESSED_WAYS for each in loop.estimate.assumptions):
        return ()
    paths = []
    for name in ("shortest", "longest"):
        code = Code(loop.owner.kernel, replace(loop.owner.setup, path=name))
        figures = loop.estimate_of(loop.steered(code).iteration)
        paths.append(PathEstimate(name, figures.instructions, figures.cycles_per_iteration))
    return tuple(paths) if paths[1].instructions >= _MUCH * paths[0].instructions else ()


def _recurrence(loop: LoopAnalysis) -> RecurrenceEstimate | None:
    cycles, chain, _ = loop.recurrence
    if not chain:
        return None
    return RecurrenceEstimate(
        cycles, tuple(each.address for each in chain), tuple(each.operation.text for each in chain)
    )
