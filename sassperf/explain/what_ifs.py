"""Simulates a loop again with one thing changed at a time."""

from collections.abc import Iterable
from dataclasses import replace
from math import prod

from sassperf.analysis.loops import LoopAnalysis
from sassperf.core.profile import Change
from sassperf.estimates import LoopEstimate
from sassperf.explain.model import WhatIf
from sassperf.isa.properties import semantic_of
from sassperf.lint import repairs
from sassperf.words import plural


def what_ifs(loop: LoopAnalysis, warp_counts: Iterable[int]) -> tuple[WhatIf, ...]:
    """The greatest gain first. A fix is left out where there is nothing for it to fix."""
    iterations, gpu, now, resident = loop.iterations, loop.gpu, loop.estimate, loop.owner.residency.warps
    fixed = {
        ("no-bank-conflicts", "no shared-memory bank conflicts"): repairs.without_bank_conflicts(iterations),
        ("no-spills", "no spills"): repairs.without_spills(iterations, gpu),
        ("no-barrier", "no barrier"): repairs.without_barriers(iterations, gpu),
    }
    if loop.memory != "l1":
        fixed["loads-hit-l1", "loads that hit L1"] = repairs.with_l1_hits(iterations)
    found = [
        replace(
            _what_if(*names, resident, loop.estimate_of(loop.what_if(change)), now),
            addresses=_changed(loop, change),
        )
        for names, change in fixed.items()
        if change
    ]
    for warps in warp_counts:
        if warps != resident:
            other = loop.with_warps(warps)
            found.append(_what_if("warps", _residency(other, loop), warps, other.estimate, now))
    return tuple(sorted(found, key=lambda each: -each.speedup))


def _changed(loop: LoopAnalysis, change: Change) -> tuple[int, ...]:
    if change.memory:
        steps = (
            step for each in loop.iterations for step in each if step.access and step.access.space == "global"
        )
        loads = (step.instruction for step in steps if semantic_of(step.instruction.operation) != "store")
        return tuple(sorted({each.address for each in loads}))
    return change.addresses


def _residency(changed: LoopAnalysis, now: LoopAnalysis) -> str:
    """More warps are more blocks where the block's size is known, and else a larger block."""
    residency = changed.owner.residency
    warps, threads = plural(residency.warps, "warp"), prod(residency.block)
    if residency.block == now.owner.residency.block:
        return f"{warps} per SM, in {plural(residency.blocks, 'block')} of this size"
    return f"{warps} per SM, block changed to {threads} threads"


def _what_if(name: str, description: str, warps: int, changed: LoopEstimate, now: LoopEstimate) -> WhatIf:
    speedup = (changed.warps / changed.cycles_per_iteration) / (now.warps / now.cycles_per_iteration)
    return WhatIf(
        name,
        description,
        warps,
        changed.cycles_per_iteration,
        round(speedup, 4),
        changed.tensor_pipe_occupancy,
        changed.bottleneck,
    )
