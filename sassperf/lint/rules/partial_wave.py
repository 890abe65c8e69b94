"""A grid that leaves SMs without work: for the whole launch, or during its last wave."""

from collections.abc import Iterator
from math import ceil, prod

from sassperf.analysis.occupancies import launch_occupancy
from sassperf.core.profile import Change
from sassperf.lint.faults import Fault, Relaunched
from sassperf.lint.gains import same_work
from sassperf.lint.regions import OutsideRegion
from sassperf.words import plural

# A deeper cut in registers makes spills, and one in shared memory is another design.
_LEAST_KEPT = {"registers": 3 / 4, "shared": 2 / 3}
_SHORTEST = 2.5
"""In launch overheads. No grid makes a shorter launch much faster."""
_LEAST_IDLE = 0.08
"""Nearly every grid leaves a little of its last wave empty."""
_MOST_SPLIT = 32
_THIN = 4
"""Blocks that an SM could hold, where the grid gives it one."""
# Fewer registers and other tiles have costs of their own. From these gains they are worth it.
_WORTH_CUTTING = 0.05
_WORTH_REGRIDDING = 0.15
_WORTH_SPLITTING = 0.25
_SPLIT = (
    "Divide the work into more blocks: smaller blocks or tiles, or a split of the reduction (split-K)."
    " The gain needs work that can be divided so, which a recurrence cannot"
)
_LATENCIES = (
    "exposed-latency",
    "dependency-chain",
    "aliased-store",
    "needless-fence",
    "serial-section",
    "instruction-cache",
    "wgmma-serialized",
)


def find(region: OutsideRegion) -> Iterator[Fault]:
    launch, sms = region.whole.estimate, region.gpu.chip.sms
    blocks = prod(launch.grid)
    wave = round(launch.blocks_per_sm * sms * region.owner.residency.sm_share)
    # No grid shortens a chain of blocks that wait for each other.
    if launch.cycles < _SHORTEST * launch.overhead_cycles or launch.bottleneck == "block-chain":
        return
    if blocks <= sms:
        yield from _too_few(region, blocks, wave)
    elif blocks > wave and _leaves_idle(blocks, wave):
        yield _last_wave(region, blocks, wave)
    elif blocks < wave and _leaves_idle(blocks, sms):
        cause = (
            f"The {blocks} blocks give {blocks % sms} SMs {ceil(blocks / sms)} each, and the others one less"
        )
        yield _other_grid(cause, sms, _regridded(region, blocks, sms))


def _leaves_idle(blocks: int, wave: int) -> bool:
    return blocks < (1 - _LEAST_IDLE) * wave * ceil(blocks / wave)


def _too_few(region: OutsideRegion, blocks: int, wave: int) -> Iterator[Fault]:
    launch, sms = region.whole.estimate, region.gpu.chip.sms
    cause = f"The grid has {plural(blocks, 'block')} for {sms} SMs"
    symptom_of: tuple[str, ...] = ()
    if 2 * blocks <= sms:
        more = blocks * min(sms // blocks, _MOST_SPLIT)
    elif wave >= _THIN * blocks:
        cause = f"The {blocks} blocks give an SM one of the {launch.blocks_per_sm} that it can hold"
        more, symptom_of = blocks * _THIN, _LATENCIES
    elif blocks < wave and _leaves_idle(blocks, min(sms, wave)):
        more = min(sms, wave)
    else:
        return
    fix = Relaunched(same_work(region.whole, Change(blocks=more)))
    yield Fault((), cause, _SPLIT, fix, least_gain=_WORTH_SPLITTING, explained_by=symptom_of)


def _last_wave(region: OutsideRegion, blocks: int, wave: int) -> Fault:
    held, present = region.whole.estimate.blocks_per_sm, region.whole.cycles
    cause = (
        f"The {blocks} blocks take {blocks / wave:.2f} waves of {held} an SM,"
        f" so the last wave is {blocks % wave / wave:.0%} full"
    )
    regridded = _regridded(region, blocks, wave)
    needed = ceil(blocks / (blocks // wave) / (wave / held))
    if cut := _cut_for(region, needed):
        cycles = region.whole.what_if(Change(blocks_per_sm=needed))
        # The cut is the smaller change, so it need not gain as much.
        if present - cycles >= max(0, present - regridded) / 2:
            remedy = f"Cut {cut}, so that an SM holds {needed} blocks and that wave goes"
            return Fault((), cause, remedy, Relaunched(cycles), least_gain=_WORTH_CUTTING)
    return _other_grid(cause, wave, regridded)


def _regridded(region: OutsideRegion, blocks: int, wave: int) -> float:
    return same_work(region.whole, Change(blocks=blocks - blocks % wave))


def _other_grid(cause: str, wave: int, cycles: float) -> Fault:
    remedy = (
        f"Choose tiles or a grid that make a multiple of {wave} blocks, or let that many persistent blocks"
        " share the work evenly (stream-K)"
    )
    return Fault((), cause, remedy, Relaunched(cycles), least_gain=_WORTH_REGRIDDING)


def _cut_for(region: OutsideRegion, blocks: int) -> str | None:
    """What has to shrink for an SM to hold so many blocks, if that is within reach."""
    residency = region.owner.residency
    registers, shared = region.kernel.resources.registers or 0, residency.shared_per_block
    present = {"registers": registers, "shared": shared}
    budgets = dict(present)
    if residency.room.blocks_apart_from(*present) < blocks:
        return None
    while True:
        room = launch_occupancy(region.gpu, prod(residency.block), budgets["registers"], budgets["shared"], 1)
        if room.blocks_per_sm >= blocks:
            break
        if not room.one_more_block:
            return None
        budgets.update((name, amount) for name, amount in room.one_more_block.items())
    if any(budgets[name] < _LEAST_KEPT[name] * amount for name, amount in present.items()):
        return None
    cuts = []
    if budgets["registers"] < registers:
        bounds = f"__launch_bounds__({prod(residency.block)}, {blocks})"
        cuts.append(f"registers from {registers} to {budgets['registers']} a thread ({bounds})")
    if budgets["shared"] < shared:
        cuts.append(f"shared memory from {shared} to {budgets['shared']} bytes a block")
    return " and ".join(cuts)
