"""A chain of results that feeds itself across iterations, with too little other work to fill its waits."""

from collections.abc import Iterator
from functools import partial

from sassperf.cfg.dependencies import longest_recurrence
from sassperf.core.profile import Change
from sassperf.isa.instruction import Instruction
from sassperf.isa.matrix import is_matrix
from sassperf.isa.properties import opcodes
from sassperf.lint.faults import Fault, Rewritten, census
from sassperf.lint.regions import LoopRegion
from sassperf.lint.rules.exposed_latency import load_latency
from sassperf.words import count

_CHAINS = 4
_LEAST_SHARE = 0.6
"""Of an iteration's cycles, for the chain to be what sets them."""
_MOST_FILLED = 0.7
"""With other work for more of the chain's cycles than this, further chains have little room."""
_SUMS = opcodes("summing", "float_min_max") & opcodes("arithmetic", "float_min_max")


def find(region: LoopRegion) -> Iterator[Fault]:
    timing = region.timing
    if timing.bottleneck != "latency" or not region.can_overlap:
        return
    cycles, chain, _ = longest_recurrence(region.instructions, partial(_latency, region))
    if cycles < _LEAST_SHARE * timing.cycles or region.busiest > _MOST_FILLED * cycles:
        return
    if all(each.operation.opcode in _SUMS or is_matrix(each.operation) for each in chain):
        remedy = f"Use {_CHAINS} independent accumulators and combine them after the loop"
    else:
        remedy = f"Let each thread work on {_CHAINS} independent elements at once"
    # To a scheduler, independent chains in one warp are much like those of more warps.
    fixed = Change(blocks_per_sm=region.owner.residency.blocks * _CHAINS)
    cause = f"A chain of dependent instructions ({census(chain)}) takes {count(cycles)} cycles an iteration"
    yield Fault(
        chain,
        cause,
        remedy + region.more_warps,
        Rewritten(fixed, _CHAINS),
        doubt=region.warps_doubt,
        explained_by=(
            "exposed-latency",
            "integer-division",
            "uncoalesced-access",
            "serial-section",
            "slow-math",
        ),
    )


def _latency(region: LoopRegion, instruction: Instruction) -> float:
    return load_latency(region) if instruction.operation.opcode == "LDG" else region.loop.latency(instruction)
