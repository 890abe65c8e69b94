"""The occupancy of a launch that flags describe, or of a kernel."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.occupancy import Limiter, cluster_guesses, occupancy
from sassperf.analysis.residency import block_guesses, counted_registers
from sassperf.analysis.tensor_memory import NO_TENSOR_MEMORY, TensorMemory, tensor_memory_of
from sassperf.assumptions import Assumption
from sassperf.machine.model import Gpu


@dataclass(frozen=True, slots=True)
class LaunchOccupancy:
    """Its fields are those of the JSON document. `input` and `name` are None without a kernel."""

    arch: str
    gpu: str
    threads: int
    registers: int
    shared: int
    cluster: int
    blocks_per_sm: int
    warps_per_sm: int
    max_warps_per_sm: int
    limited_by: Limiter
    blocks_allowed: Mapping[Limiter, int]
    one_more_block: Mapping[Limiter, int]
    """What each resource must fall to for another block to fit; empty if none can."""
    active_clusters: int
    sms: int
    sm_share: float
    assumptions: tuple[Assumption, ...]
    input: str | None = None
    name: str | None = None


def launch_occupancy(
    gpu: Gpu,
    threads: int,
    registers: int | None,
    shared: int | None,
    cluster: int,
    guesses: Sequence[Assumption] = (),
    tensor_memory: TensorMemory = NO_TENSOR_MEMORY,
    barriers: int = 0,
) -> LaunchOccupancy:
    guesses = [*guesses, *cluster_guesses(gpu, cluster), *tensor_memory.guesses]
    if registers is None:
        guesses.append(_unknown("registers", "--registers"))
    if shared is None:
        guesses.append(_unknown("shared memory", "--shared"))
    if gpu.stands_in_for:
        guesses.append(Assumption("stand-in-table", f"{gpu.name} is {gpu.validation_text}"))
    registers, shared = registers or 0, shared or 0
    room = occupancy(gpu, threads, registers, shared, cluster, tensor_memory, barriers)
    return LaunchOccupancy(
        arch=gpu.stands_in_for or gpu.arch,
        gpu=gpu.name,
        threads=threads,
        registers=registers,
        shared=shared,
        cluster=cluster,
        blocks_per_sm=room.blocks_per_sm,
        warps_per_sm=room.warps_per_sm,
        max_warps_per_sm=gpu.limits.warps,
        limited_by=room.limited_by,
        blocks_allowed=room.blocks_allowed,
        one_more_block=_budgets(
            gpu, threads, registers, shared, room.blocks_per_sm + 1, tensor_memory.columns, barriers
        ),
        active_clusters=room.active_clusters,
        sms=gpu.chip.sms,
        sm_share=round(room.sm_share, 4),
        assumptions=tuple(guesses),
    )


def kernel_occupancy(
    analysis: KernelAnalysis, registers: int | None, shared: int | None, barriers: int | None = None
) -> LaunchOccupancy:
    """`registers`, `shared` and `barriers`, where given, replace the kernel's own."""
    kernel, residency = analysis.listed, analysis.residency
    resources = kernel.resources
    guesses = block_guesses(residency.block, residency.block_source)
    if registers is None:
        registers = resources.registers
    if registers is None:
        registers = counted_registers(kernel, analysis.gpu)
        message = f"{registers} registers per thread, counted in the code; set them with --registers"
        guesses.append(Assumption("registers-counted", message))
    if shared is None and resources.static_shared is not None:
        shared = residency.shared_per_block
        if not kernel.launch and resources.dynamic_shared is None and analysis.options.dynamic_shared is None:
            guesses.append(_unknown("dynamic shared memory", "--dynamic-shared"))
    elif shared is None and residency.shared_per_block:
        shared = residency.shared_per_block
        guesses.append(_unknown("static shared memory", "--shared"))
    found = launch_occupancy(
        analysis.gpu,
        prod(residency.block),
        registers,
        shared,
        residency.cluster,
        guesses,
        tensor_memory_of(kernel),
        kernel.barriers if barriers is None else barriers,
    )
    return replace(found, input=kernel.input, name=kernel.name, arch=analysis.arch)


def _unknown(resource: str, flag: str) -> Assumption:
    return Assumption("resource-unknown", f"the launch is taken to need no {resource}; give {flag}")


def _budgets(
    gpu: Gpu, threads: int, registers: int, shared: int, blocks: int, columns: int, barriers: int
) -> dict[Limiter, int]:
    def fits(registers: int, shared: int, columns: int = 0) -> bool:
        return occupancy(gpu, threads, registers, shared, 1, TensorMemory(columns)).blocks_per_sm >= blocks

    if not fits(1, 0):
        return {}
    budgets: dict[Limiter, int] = {}
    if not fits(registers, 0):
        budgets["registers"] = _largest(registers, lambda fewer: fits(fewer, 0))
    if not fits(0, shared):
        budgets["shared"] = _largest(gpu.limits.shared, lambda less: fits(0, less))
    if not fits(0, 0, columns):
        # Columns are allocated in powers of two.
        budgets["tensor_memory"] = 1 << (gpu.limits.tensor_memory // blocks).bit_length() - 1
    if 0 < gpu.limits.barriers < barriers * blocks:
        budgets["barriers"] = max(gpu.limits.barriers // blocks, 1)
    return budgets


def _largest(ceiling: int, fits: Callable[[int], bool]) -> int:
    return bisect_left(range(ceiling + 1), True, key=lambda amount: not fits(amount)) - 1
