"""Makes a launch of a launch file's entry or of flags, and checks that the GPU can hold it."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

from sassperf.analysis.occupancy import carveout_for, cluster_guesses, occupancy
from sassperf.analysis.residency import (
    Residency,
    block_guesses,
    choose_residency,
    counted_registers,
    warps_of,
)
from sassperf.analysis.tensor_memory import tensor_memory_of
from sassperf.assumptions import Assumption
from sassperf.errors import UsageError
from sassperf.isa.kernel import Kernel
from sassperf.isa.launch import Launch, Sizes
from sassperf.machine.model import Gpu
from sassperf.machine.names import Arch, parse_arch
from sassperf.options import Options

_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_FIRST_WITH_FALLBACK = Arch(10, 0)


def choose_launch(
    kernel: Kernel, gpu: Gpu, options: Options, from_code: Callable[[], Sizes | None]
) -> Launch | None:
    """Flags outrank a launch file."""
    launch = kernel.launch
    if launch is None:
        if options.grid is None:
            return None
        block = choose_residency(kernel.resources, gpu, options, from_code).block
        launch = Launch(options.grid, block, dynamic_shared=kernel.resources.dynamic_shared or 0)
    resources, grid, block = kernel.resources, options.grid or launch.grid, options.block or launch.block
    cluster, fallback = (
        options.cluster or launch.cluster,
        None if options.cluster else launch.fallback_cluster,
    )
    if fallback and parse_arch(gpu.arch) < _FIRST_WITH_FALLBACK:
        cluster, fallback = fallback, None
    if cluster in ((1, 1, 1), resources.cluster):
        cluster = resources.cluster_shape or resources.cluster or cluster
    if resources.grid_of_clusters:
        x, y, z = cluster = (cluster, 1, 1) if isinstance(cluster, int) else cluster
        grid = grid[0] * x, grid[1] * y, grid[2] * z
    # CUDA Tile kernels, and others that state their block, are launched with a block of 1.
    if block == (1, 1, 1):
        block = resources.required_block or block
    return replace(
        launch,
        grid=grid,
        block=block,
        cluster=_cluster_in(cluster, grid),
        fallback_cluster=fallback,
        dynamic_shared=launch.dynamic_shared if options.dynamic_shared is None else options.dynamic_shared,
    )


def _cluster_in(cluster: int | Sizes, grid: Sizes) -> Sizes:
    """A mere count lies along the first axis that it divides."""
    if not isinstance(cluster, int):
        return cluster
    axis = next((axis for axis, size in enumerate(grid) if size % cluster == 0), 0)
    return (cluster if axis == 0 else 1, cluster if axis == 1 else 1, cluster if axis == 2 else 1)


def residency_of_launch(kernel: Kernel, launch: Launch, gpu: Gpu, options: Options) -> Residency:
    """Its warps are those of a busy SM. Raises UsageError, with the field first, if it cannot run."""
    resources, threads, cluster = kernel.resources, prod(launch.block), prod(launch.cluster)
    _check(kernel, launch, gpu)
    smallest = prod(launch.fallback_cluster or launch.cluster)
    guesses = cluster_guesses(gpu, smallest)
    if launch.fallback_cluster:
        message = (
            f"the SMs that are left to clusters of {smallest} are timed as if theirs had {cluster} blocks too"
        )
        guesses.append(Assumption("cluster-layout", message))
    registers = resources.registers
    if registers is None:
        registers = counted_registers(kernel, gpu)
        guesses.append(
            Assumption("registers-counted", f"{registers} registers per thread, counted in the code")
        )
    if resources.static_shared is None:
        message = (
            "a listing does not give its static shared memory; add it to --dynamic-shared, or give the cubin"
        )
        guesses.append(Assumption("resource-unknown", message))
    shared = (resources.static_shared or 0) + launch.dynamic_shared
    carveout = None
    if launch.carveout is not None:
        # The preference gives way as far as one block needs.
        preferred = launch.carveout * gpu.limits.shared // 100
        carveout = carveout_for(gpu, max(preferred, shared + gpu.limits.shared_reserved))
    carved = replace(gpu, limits=replace(gpu.limits, shared=carveout)) if carveout is not None else gpu
    tensor_memory = tensor_memory_of(kernel)
    guesses += tensor_memory.guesses
    room = occupancy(carved, threads, registers, shared, smallest, tensor_memory, kernel.barriers)
    if room.limited_by == "shared" and not room.blocks_per_sm:
        most = gpu.limits.shared - gpu.limits.shared_reserved
        raise UsageError(
            f"dynamic_shared: a block needs {shared} bytes of shared memory, and {gpu.name} has {most}"
        )
    if not room.blocks_per_sm:
        raise UsageError(f"block: an SM of {gpu.name} cannot hold {threads} threads of {registers} registers")
    if not room.active_clusters:
        raise UsageError(f"cluster: {gpu.name} has no group of {smallest} SMs")
    held = room.blocks_per_sm * round(gpu.chip.sms * room.sm_share)
    if launch.cooperative and prod(launch.grid) > held:
        raise UsageError(f"grid: a cooperative launch must fit at once, and {gpu.name} holds {held} blocks")
    source = "launch"
    if kernel.launch is None:
        chosen = choose_residency(resources, gpu, options)
        source = (
            "code"
            if chosen.block_source == "default" and launch.block != chosen.block
            else chosen.block_source
        )
    block_warps = warps_of(launch.block)
    blocks = max(1, options.warps // block_warps) if options.warps else room.blocks_per_sm
    sms = max(1, round(gpu.chip.sms * room.sm_share))
    warps = block_warps * min(blocks, -(-prod(launch.grid) // sms))
    return Residency(
        launch.block,
        source,
        warps,
        "flag" if options.warps else "occupancy",
        shared,
        replace(room, blocks_per_sm=blocks, warps_per_sm=blocks * block_warps),
        cluster,
        room.sm_share,
        (*block_guesses(launch.block, source), *guesses),
        carveout,
    )


def _check(kernel: Kernel, launch: Launch, gpu: Gpu) -> None:
    limits, resources, threads = gpu.limits, kernel.resources, prod(launch.block)
    if not all(1 <= size <= most for size, most in zip(launch.grid, _LARGEST_GRID, strict=True)):
        raise UsageError(f"grid: the largest is {_LARGEST_GRID}, not {launch.grid}")
    if not 1 <= threads <= limits.threads_per_block or min(launch.block) < 1:
        raise UsageError(f"block: has 1 to {limits.threads_per_block} threads, not {threads}")
    if resources.max_threads and threads > resources.max_threads:
        raise UsageError(
            f"block: the kernel is compiled for at most {resources.max_threads} threads, not {threads}"
        )
    if resources.required_block and launch.block != resources.required_block:
        raise UsageError(f"block: the kernel is compiled for {resources.required_block}, not {launch.block}")
    if not 1 <= prod(launch.cluster) <= limits.cluster or min(launch.cluster) < 1:
        raise UsageError(
            f"cluster: has 1 to {limits.cluster} blocks on {gpu.name}, not {prod(launch.cluster)}"
        )
    if any(size % each for size, each in zip(launch.grid, launch.cluster, strict=True)):
        raise UsageError(f"cluster: {launch.cluster} does not divide the grid {launch.grid}")
    if (fallback := launch.fallback_cluster) and any(
        each < 1 or size % each for size, each in zip(launch.cluster, fallback, strict=True)
    ):
        raise UsageError(f"fallback_cluster: {fallback} does not divide the cluster {launch.cluster}")
    if launch.dynamic_shared < 0:
        raise UsageError(f"dynamic_shared: cannot be {launch.dynamic_shared} bytes")
