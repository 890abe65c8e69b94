"""The figures of a whole launch: its time, its bottleneck, its traffic and its place on the roofline."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from sassperf.analysis.arithmetic import Arithmetic, count_arithmetic
from sassperf.analysis.bounds import NEAR, OF_THE_GPU, bottleneck
from sassperf.analysis.checks import why_unusable
from sassperf.analysis.floors import floor_of
from sassperf.analysis.hold_ups import fetch_cycles, serial_share
from sassperf.analysis.iterations import assumptions_in, waits_at_barriers
from sassperf.analysis.ranges import with_range
from sassperf.assumptions import Assumption
from sassperf.core.banks import SECTOR_BYTES
from sassperf.estimates import LaunchEstimate, Roofline, Traffic
from sassperf.isa.launch import Launch
from sassperf.isa.matrix import MATRIX_OPCODES

if TYPE_CHECKING:
    from sassperf.analysis.launches import LaunchAnalysis

_SERIAL = 0.5
_FEW_BLOCKS = 0.75
_OTHER_L2 = 1.1
_SAGS_FROM = 0.3
"""The tensor pipe's occupancy from which power lowers the clock further."""


def estimate_launch(analysis: "LaunchAnalysis") -> LaunchEstimate:
    owner, run, result, gpu = analysis.owner, analysis.run, analysis.result, analysis.gpu
    launch = (None if analysis.alone else owner.launch) or Launch(
        (analysis.blocks, 1, 1), owner.residency.block
    )
    cycles, placement = analysis.cycles, run.placement
    loads = analysis.sm_loads
    busy = {**loads.bounds, **analysis.memory_cycles(analysis.whole)}
    busy["atomics"] = run.survey.atomic_cycles
    busy["crowded-stores"] = run.survey.stores.cycles
    busy["block-chain"] = result.chained
    busy["block-launch"] = 0 if analysis.alone else analysis.blocks * run.block_interval(run.constants)
    sms = 1 if analysis.alone else gpu.chip.sms
    tensor = loads.ncu_tensor * result.scale / sms / cycles
    arithmetic = count_arithmetic(run, analysis.whole, _scale_of_products(analysis))
    # Power follows the work done, and mma.sync fills the pipe at a part of its peak.
    working = min(tensor, arithmetic.cycles_at_peak / sms / cycles)
    sag = gpu.constants.tensor_clock_sag * max(0, working - _SAGS_FROM) / (1 - _SAGS_FROM)
    clock = run.clock_mhz * (1 - sag * run.has_tensor_clock)
    microseconds = cycles / clock
    limit = _bottleneck(analysis, busy)
    traffic = _traffic(analysis, busy, microseconds)
    estimate = LaunchEstimate(
        name=launch.name,
        grid=launch.grid,
        cluster=launch.cluster,
        dynamic_shared=launch.dynamic_shared,
        count=launch.count,
        caches=owner.options.caches,
        cycles=round(cycles),
        microseconds=round(microseconds, 3),
        clock_mhz=round(clock),
        instructions=round(run.survey.instructions * (analysis.blocks if analysis.alone else 1)),
        l2_sectors=traffic[1].bytes // SECTOR_BYTES,
        dram_read_bytes=round(analysis.dram_bytes[0]),
        dram_write_bytes=round(analysis.dram_bytes[1]),
        tensor_pipe_occupancy=round(tensor, 4),
        waves=round(analysis.blocks / (placement.sms * placement.blocks_per_sm), 4),
        blocks_per_sm=placement.blocks_per_sm,
        bottleneck=limit,
        bottleneck_share=round(busy[limit] / cycles, 4) if limit in busy else None,
        loads={name: round(each / cycles, 4) for name, each in busy.items() if each},
        outside_loops=round(max(0.0, 1 - sum(map(analysis.share_of, analysis.loops))), 4),
        overhead_cycles=analysis.overhead,
        traffic=traffic,
        roofline=_roofline(analysis, arithmetic, microseconds, clock),
        cycles_range=None,
        assumptions=_assumptions(analysis),
        measured=launch.measured,
    )
    if analysis.alone:
        cuts = (each.message for each in estimate.assumptions if each.code == "launch-cut")
        return replace(estimate, unusable=next(cuts, None))
    if unusable := why_unusable(estimate, placement.sms / result.scale):
        return replace(estimate, unusable=unusable)
    floor, set_by = floor_of(analysis)
    return replace(with_range(analysis, estimate), floor_cycles=floor, floor_set_by=set_by)


def _bottleneck(analysis: "LaunchAnalysis", busy: Mapping[str, float]) -> str:
    working = analysis.cycles - analysis.overhead
    limit = bottleneck(working, busy, waits_at_barriers(analysis.whole), NEAR)
    placement = analysis.run.placement
    if limit not in busy and serial_share(analysis) >= _SERIAL:
        return "serial-section"
    if limit not in busy and fetch_cycles(analysis) >= NEAR * working:
        return "instruction-cache"
    if analysis.alone or limit in OF_THE_GPU:
        return limit
    # Idle SMs could take some of the work, and empty places on the SMs could hide some of the latency.
    room = placement.sms * (1 if limit in busy else placement.blocks_per_sm)
    return "too-few-blocks" if analysis.blocks < _FEW_BLOCKS * room else limit


def _scale_of_products(analysis: "LaunchAnalysis") -> float:
    """The busiest SM of a persistent kernel has more tiles for its set-up, so the survey counts these."""
    counts, surveyed, simulated = analysis.run.survey.counts, 0.0, 0.0
    for block in () if analysis.alone else analysis.run.code.program.blocks:
        for each in block.instructions:
            if each.operation.opcode in MATRIX_OPCODES and (own := analysis.totals.get(each.address)):
                surveyed += counts[block.order]
                simulated += own.tally.executions
    return surveyed / simulated if surveyed and simulated else analysis.result.scale


def _traffic(
    analysis: "LaunchAnalysis", busy: Mapping[str, float], microseconds: float
) -> tuple[Traffic, ...]:
    scale, cycles = analysis.result.scale, analysis.cycles
    accesses = [totals for totals in analysis.totals.values() if totals.sectors]
    through_l1 = [totals for totals in accesses if totals.lines]
    l1_bytes = scale * SECTOR_BYTES * sum(each.sectors for each in through_l1)
    l1_misses = scale * SECTOR_BYTES * sum(each.tally.missed_sectors for each in through_l1)
    l2_bytes = scale * SECTOR_BYTES * sum(each.tally.l2_sectors for each in accesses)
    dram_bytes = sum(analysis.dram_bytes)
    banks = max(busy.get("l1", 0), busy.get("shared-memory", 0))
    peak = analysis.gpu.chip.dram_gb_per_s

    def level(name: str, size: float, misses: float | None, share: float, metric: str) -> Traffic:
        hits = None if misses is None or not size else round(max(0.0, 1 - misses / size), 4)
        return Traffic(name, round(size), round(size / microseconds / 1e3, 1), hits, round(share, 4), metric)

    of_dram = dram_bytes / microseconds / 1e3 / peak if peak else busy["dram"] / cycles
    return (
        level("l1", l1_bytes, l1_misses, banks / cycles, "l1tex__t_sectors"),
        level("l2", l2_bytes, analysis.dram_bytes[0], busy["l2"] / cycles, "lts__t_sectors_srcunit_tex"),
        level("dram", dram_bytes, None, of_dram, "dram__bytes"),
    )


def _roofline(
    analysis: "LaunchAnalysis", arithmetic: Arithmetic, microseconds: float, clock: float
) -> Roofline | None:
    if not arithmetic.kind or not arithmetic.cycles_at_peak:
        return None
    chip = analysis.gpu.chip
    flops, size = 2 * arithmetic.macs, sum(analysis.dram_bytes)
    peak = flops / arithmetic.cycles_at_peak * chip.sms * clock / 1e6
    bandwidth = (
        chip.dram_gb_per_s or analysis.gpu.constants.dram_bytes_per_cycle * chip.sms * chip.clock_mhz / 1e3
    )
    return Roofline(
        flops=round(flops),
        kind=arithmetic.kind,
        tflops=round(flops / microseconds / 1e6, 3),
        peak_tflops=round(peak, 3),
        flops_per_byte=round(flops / size, 3) if size else None,
        ridge=round(1e3 * peak / bandwidth, 3),
    )


def _assumptions(analysis: "LaunchAnalysis") -> tuple[Assumption, ...]:
    owner = analysis.owner
    guesses = owner.guesses_about(
        tuple(each for each in owner.kernel.instructions if each.address in analysis.totals)
    )
    if not analysis.alone:
        guesses += _unknown_parameters(analysis)
    ran_on = owner.launch.device if owner.launch and analysis.run.counted else None
    if ran_on and ran_on.l2_bytes > _OTHER_L2 * (analysis.gpu.chip.l2_bytes or 0):
        message = f"the profile's hit rates and DRAM bytes are kept, although {ran_on.name} has a larger L2"
        guesses.append(Assumption("profile-of-other-gpu", message))
    return (*guesses, *assumptions_in(analysis.run, analysis.whole, analysis.guesses))


def _unknown_parameters(analysis: "LaunchAnalysis") -> list[Assumption]:
    """Only those that paths or addresses depend on are read, but a wide load also takes a struct's gaps."""
    setup, listed = analysis.run.setup, analysis.owner.kernel.resources.parameters
    guessed = reduce(or_, (bits for *_, bits in analysis.guesses), 0)
    read = dict(enumerate(analysis.run.code.inputs.flagged))
    unknown = [
        number
        for number, (at, size) in enumerate(listed)
        for given in [setup.parameters.get(number, setup.parameters.get(at)) is not None]
        if any(at <= each < at + size and (not given or guessed >> bit & 1) for bit, each in read.items())
    ]
    which = f"{len(unknown)} of {len(listed)} parameters" if listed else "the parameters"
    stand_in = "a profile's counts stand" if setup.counts else "large, aligned values stand"
    message = f"{which} are unknown, and {stand_in} in for them"
    return [Assumption("parameters-unknown", message)] if (unknown if listed else read) else []
