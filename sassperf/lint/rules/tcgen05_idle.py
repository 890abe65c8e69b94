"""Waits that leave the tcgen05 tensor cores without work, by what is waited for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.tensor_memory import is_allocation
from sassperf.cfg.loops import Loop
from sassperf.core.profile import Change
from sassperf.core.steps import IterationSteps, Step
from sassperf.isa.instruction import Instruction
from sassperf.isa.matrix import descriptor_register
from sassperf.isa.properties import opcodes, semantic_of
from sassperf.lint.editing import control_of, map_steps, without_scoreboards
from sassperf.lint.faults import Edited, Fault, Relaunched
from sassperf.lint.gains import headroom
from sassperf.lint.regions import LoopRegion, OutsideRegion, Region
from sassperf.words import plural

_LOADS = opcodes("tensor_memory_load")
_WAITS = {
    "commit": (
        "The warp that issues the products waits for them to end",
        "Keep several stages in shared memory, and let another warp wait for tcgen05.commit before it"
        " fills a stage again. In Triton, set warp_specialize",
    ),
    "producer": (
        "The products wait for their operands",
        "Add stages, load from a warp of its own, or ask for fewer bytes with pairs of blocks"
        " (cta_group::2) or multicast",
    ),
    "epilogue": (
        "A tile's products wait for the epilogue of the tile before",
        "Keep two tiles' accumulators in tensor memory, and release one as soon as it is in registers",
    ),
    "readers": (
        "The products wait for the warps that work on their results in tensor memory",
        "Give those warps less to do, or alternate between two tiles with a warpgroup for each",
    ),
}


def find(region: Region) -> Iterator[Fault]:
    loads = [step.instruction for step in region.steps if step.instruction.operation.opcode in _LOADS]
    if loads:
        early = map_steps(
            region.iterations, lambda step: without_scoreboards(step) if step.instruction in loads else step
        )
        yield Fault(
            loads,
            f"Warps wait for {plural(len(set(loads)), 'load')} from tensor memory{region.each_time}",
            "Issue the next tcgen05.ld before working on the last one's values, and wait once for several",
            Edited(early),
            "loads",
            bound=True,
        )
    if isinstance(region, LoopRegion):
        yield from _waits_of_issuers(region)
    elif isinstance(region, OutsideRegion) and region.owner.launch:
        yield from _kept_permit(region)
        yield from _lone_epilogue(region)


def _waits_of_issuers(region: LoopRegion) -> Iterator[Fault]:
    code, totals = region.kernel.instructions, (region.whole or region.loop.steady).result.instructions
    awaited = {code[each.instruction].address: each.tally.waited_for for each in totals}
    by_address = {each.address: each for each in code}
    tries: dict[str, dict[int, Instruction]] = defaultdict(dict)
    own = {each.address for each in region.loop.loop.instructions}
    senders: dict[str, Instruction] = {}
    for iteration in region.iterations:
        if not any(map(_is_product, (step.instruction for step in iteration if step.lanes))):
            continue
        for position, step in enumerate(iteration):
            sender = by_address.get(awaited.get(step.instruction.address, -1))
            attempt = sender and _attempt_behind(iteration, position)
            if not (sender and attempt and attempt.instruction.address in own):
                continue
            if kind := _kind_of(region, sender, attempt.instruction):
                tries[kind][attempt.instruction.address] = attempt.instruction
                senders[kind] = sender
    for kind, found in tries.items():
        change = _halved(region, senders[kind]) if kind == "readers" else Change(dict.fromkeys(found))
        fix = Edited(change, same_traffic=True)
        yield Fault(list(found.values()), *_WAITS[kind], fix, kind, bound=kind in ("producer", "readers"))


def _halved(region: Region, sender: Instruction) -> Change:
    """As if twice as many warps shared the work of the sender's loop, with pipes to spare."""
    code = _innermost(region, sender).instructions
    work = (each for each in code if not semantic_of(each.operation).startswith(("mbarrier", "barrier")))
    return Change(kept={each.address: 0.5 for each in work})


def _innermost(region: Region, instruction: Instruction) -> Loop:
    around = (each.loop for each in region.owner.loops if instruction in each.loop.instructions)
    return max(around, key=lambda loop: loop.depth)


def _attempt_behind(iteration: IterationSteps, position: int) -> Step | None:
    """A try of an mbarrier answers through its scoreboard, so a later instruction may do its waiting."""
    mask = control_of(iteration[position]).wait_mask
    for back in range(len(iteration)):
        step = iteration[position - back]
        control = control_of(step)
        own = sum(
            1 << each for each in {control.write_scoreboard, control.read_scoreboard} if each is not None
        )
        if (not back or mask & own) and semantic_of(step.instruction.operation) == "mbarrier_try":
            return step
        mask &= ~own if back else mask
    return None


def _kind_of(region: LoopRegion, sender: Instruction, attempt: Instruction) -> str | None:
    semantic = semantic_of(sender.operation)
    if semantic in ("tensor_load", "bulk_load", "copy_arrive"):
        return "producer"
    start = _innermost(region, attempt).start
    inner = (each.loop for each in region.owner.loops if each.loop.parent == start)
    between_tiles = any(any(map(_is_product, loop.instructions)) for loop in inner)
    if semantic == "mma_commit":
        return "epilogue" if between_tiles else "commit"
    theirs = (each.loop.instructions for each in region.owner.loops if sender in each.loop.instructions)
    if semantic == "mbarrier_arrive" and any(
        each.operation.opcode in _LOADS for own in theirs for each in own
    ):
        return "epilogue" if between_tiles else "readers"
    return "producer" if semantic == "mbarrier_arrive" and not between_tiles else None


def _kept_permit(region: OutsideRegion) -> Iterator[Fault]:
    owner = region.owner
    room = owner.residency.room
    if room.limited_by != "allocation_permit" or room.blocks_per_sm > 1 or region.whole.estimate.waves <= 1:
        return
    blocks = room.blocks_apart_from(room.limited_by)
    options = replace(owner.options, warps=blocks * owner.residency.block_warps)
    relaunched = KernelAnalysis(owner.listed, options).launched
    assert relaunched is not None
    yield Fault(
        list(filter(is_allocation, region.kernel.instructions))[:1],
        f"An SM has room for {blocks} blocks, but runs one at a time, since each keeps its permit to allocate"
        " tensor memory",
        "Call tcgen05.relinquish_alloc_permit right after the block's last tcgen05.alloc",
        Relaunched(relaunched.estimate.cycles),
        "permit",
    )


def _lone_epilogue(region: OutsideRegion) -> Iterator[Fault]:
    """Where a block makes one tile and has its SM to itself."""
    whole, launch = region.whole, region.whole.estimate
    main = [each for each in region.owner.loops if any(map(_is_product, each.loop.instructions))]
    loads = [each for each in region.executed if each.operation.opcode in _LOADS]
    if not (main and loads) or any(each.loop.parent is not None for each in main) or launch.blocks_per_sm > 1:
        return
    tiles = ceil(launch.waves)
    multiplying = sum(whole.trips_of(each.loop) * each.estimate.cycles_per_iteration for each in main)
    exposed = max(0, (launch.cycles - launch.overhead_cycles) / tiles - multiplying)
    yield Fault(
        loads[-1:],
        "The tensor cores idle while an SM's only block starts and while it stores its tile",
        "Use persistent blocks with two tiles' accumulators in tensor memory, or let two blocks share an SM",
        Relaunched(launch.cycles - min(exposed * (tiles - 1), launch.cycles * headroom(whole))),
        "epilogue",
        bound=True,
    )


def _is_product(instruction: Instruction) -> bool:
    return descriptor_register(instruction.operation) is not None
