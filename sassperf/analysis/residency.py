"""Chooses the block, and how many warps are resident on one SM."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, prod

from sassperf.analysis.indexing import block_from_indexing
from sassperf.analysis.occupancy import Occupancy, cluster_guesses, fill_with_clusters, occupancy
from sassperf.analysis.tensor_memory import NO_TENSOR_MEMORY, TensorMemory
from sassperf.assumptions import Assumption
from sassperf.core.steps import WARP_SIZE
from sassperf.errors import UsageError
from sassperf.isa.effects import effects_of
from sassperf.isa.kernel import Block, Kernel, Resources
from sassperf.machine.model import Gpu
from sassperf.options import Options

DEFAULT_THREADS = 128
# ptxas reports two more registers than the code names.
_UNNAMED_REGISTERS = 2
_GUESSED_BLOCKS = {
    "max-threads": ", the kernel's launch bound",
    "code": ", by the code's indexing, barriers and warp roles",
    "default": "",
}


@dataclass(frozen=True, slots=True)
class Residency:
    block: Block
    block_source: str
    warps: int
    warps_source: str
    shared_per_block: int
    """Static and dynamic bytes, as far as they are known."""
    room: Occupancy
    """What the SM could hold, with unknown resources taken as none."""
    cluster: int
    sm_share: float
    assumptions: tuple[Assumption, ...]
    carveout: int | None = None
    """The bytes that the SM gives to shared memory, if the launch has a preference."""

    @property
    def block_warps(self) -> int:
        return warps_of(self.block)

    @property
    def blocks(self) -> int:
        return max(1, self.warps // self.block_warps)


def warps_of(block: Block) -> int:
    return ceil(prod(block) / WARP_SIZE)


def counted_registers(kernel: Kernel, gpu: Gpu) -> int:
    """Registers per thread, for a listing that does not give them."""
    effects = map(effects_of, {each.operation for each in kernel.instructions})
    named = (used.number for each in effects for used in (*each.reads, *each.writes) if used.file == "R")
    return min(max(named, default=-1) + 1 + _UNNAMED_REGISTERS, gpu.limits.registers_per_thread)


def block_in_code(kernel: Kernel, threads_needed: int) -> Block | None:
    """What its indexing shows, unless its barriers and warp roles need more threads."""
    indexed = block_from_indexing(kernel)
    if threads_needed > (prod(indexed) if indexed else DEFAULT_THREADS):
        return threads_needed, 1, 1
    return indexed


def choose_residency(
    resources: Resources,
    gpu: Gpu,
    options: Options,
    from_code: Callable[[], Block | None] = lambda: None,
    tensor_memory: TensorMemory = NO_TENSOR_MEMORY,
) -> Residency:
    """`from_code` is asked where nothing else tells the block. Raises UsageError for a bad launch."""
    block, block_source = _choose_block(resources, gpu, options)
    if block_source == "default" and (shown := from_code()):
        block, block_source = shown, "code"
    dynamic = resources.dynamic_shared if options.dynamic_shared is None else options.dynamic_shared
    shared = (resources.static_shared or 0) + (dynamic or 0)
    cluster = options.cluster_blocks or resources.cluster or 1
    registers, barriers = resources.registers or 0, resources.barriers or 0
    room = occupancy(gpu, prod(block), registers, shared, cluster, tensor_memory, barriers)
    guesses = [*block_guesses(block, block_source), *cluster_guesses(gpu, cluster), *tensor_memory.guesses]

    if options.warps is not None:
        warps, warps_source = options.warps, "flag"
        _check_warps(warps, block, gpu)
    elif resources.registers is None or dynamic is None:
        warps, warps_source = warps_of(block), "one-block"
        guesses.append(_one_block_guess(resources))
    else:
        warps, warps_source = max(room.warps_per_sm, warps_of(block)), "occupancy"

    if misfit := _misfit(resources, block, warps, room):
        guesses.append(Assumption("launch-does-not-fit", f"{misfit}; the figures take it to fit"))
    blocks = ceil(warps / warps_of(block))
    _, share = fill_with_clusters(gpu, blocks, cluster)
    return Residency(block, block_source, warps, warps_source, shared, room, cluster, share, tuple(guesses))


def _choose_block(resources: Resources, gpu: Gpu, options: Options) -> tuple[Block, str]:
    if options.block is not None:
        return options.block, "flag"
    if resources.required_block is not None:
        return resources.required_block, "required"
    ceiling = min(resources.max_threads or gpu.limits.threads_per_block, gpu.limits.threads_per_block)
    if options.warps is not None:
        return (min(options.warps * WARP_SIZE, ceiling), 1, 1), "warps"
    if resources.max_threads is not None:
        return (ceiling, 1, 1), "max-threads"
    return (DEFAULT_THREADS, 1, 1), "default"


def _check_warps(warps: int, block: Block, gpu: Gpu) -> None:
    if warps > gpu.limits.warps:
        raise UsageError(f"--warps {warps}: an SM of {gpu.name} holds at most {gpu.limits.warps} warps")
    if warps < warps_of(block):
        raise UsageError(
            f"--warps {warps} is less than one block: its {prod(block)} threads are {warps_of(block)} warps"
        )


def block_guesses(block: Block, source: str) -> list[Assumption]:
    reason = _GUESSED_BLOCKS.get(source)
    if reason is None:
        return []
    shape = f"{block[0]}x{block[1]} threads" if block[1] > 1 else f"{block[0]} threads along x"
    return [Assumption("block-assumed", f"the block is {shape}{reason}; set it with --block")]


def _one_block_guess(resources: Resources) -> Assumption:
    if resources.registers is None:
        reason = "the input does not give the registers per thread; set --warps"
    else:
        reason = "the dynamic shared memory is unknown; set --dynamic-shared (0 for none) or --warps"
    return Assumption("one-block-resident", f"one block is resident, since {reason}")


def _misfit(resources: Resources, block: Block, warps: int, room: Occupancy) -> str | None:
    if resources.max_threads is not None and prod(block) > resources.max_threads:
        return f"the kernel is compiled for blocks of at most {resources.max_threads} threads"
    if warps > room.warps_per_sm:
        return f"an SM has room for {room.warps_per_sm} warps of this kernel, limited by {room.limited_by}"
    return None
