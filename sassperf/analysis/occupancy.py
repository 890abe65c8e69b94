"""How many blocks an SM holds at once, and how much of the GPU clusters of them can fill."""

from dataclasses import dataclass
from typing import Literal

from sassperf.analysis.tensor_memory import NO_TENSOR_MEMORY, TensorMemory
from sassperf.assumptions import Assumption
from sassperf.core.steps import WARP_SIZE
from sassperf.errors import UsageError
from sassperf.machine.model import Gpu

_SMS_IN_TPC = 2

Limiter = Literal["warps", "registers", "shared", "blocks", "tensor_memory", "allocation_permit", "barriers"]


@dataclass(frozen=True, slots=True)
class Occupancy:
    blocks_per_sm: int
    """0 if not even one block fits."""
    warps_per_sm: int
    limited_by: Limiter
    blocks_allowed: dict[Limiter, int]
    """The blocks that each resource alone would allow. One that a block does not use is left out."""
    shared_per_block: int
    """Bytes as allocated: with the driver's part, and rounded up."""
    active_clusters: int
    """On the whole GPU. Without clusters, each block counts as one."""
    sm_share: float
    """The share of the GPU's room for these blocks that the clusters fill."""

    def blocks_apart_from(self, *limiters: str) -> int:
        """The blocks that the other resources would allow."""
        return min(blocks for name, blocks in self.blocks_allowed.items() if name not in limiters)


def occupancy(
    gpu: Gpu,
    threads: int,
    registers: int,
    shared: int,
    cluster: int | None = None,
    tensor_memory: TensorMemory = NO_TENSOR_MEMORY,
    barriers: int = 0,
) -> Occupancy:
    """`registers` is per thread; `shared` is static plus dynamic bytes, without the driver's part.

    A block that finds too few free columns of tensor memory waits, so it counts as not resident.
    """
    cluster = 1 if cluster is None else cluster
    _check(gpu, threads, registers, shared, cluster)
    limits = gpu.limits
    warps = _round_up(threads, WARP_SIZE) // WARP_SIZE
    allocated = _round_up(shared + limits.shared_reserved, limits.shared_unit)
    allowed: dict[Limiter, int] = {"warps": limits.warps // warps, "blocks": limits.blocks}
    if registers:
        allowed["registers"] = _warps_that_registers_allow(gpu, registers) // warps
    if allocated:
        allowed["shared"] = limits.shared // allocated
    if tensor_memory.columns and limits.tensor_memory:
        allowed["tensor_memory"] = max(1, limits.tensor_memory // tensor_memory.columns)
    if barriers > 1 and limits.barriers:  # Every block has room for one.
        allowed["barriers"] = limits.barriers // barriers
    if tensor_memory.keeps_permit:
        allowed["allocation_permit"] = 1
    limited_by = min(allowed, key=allowed.__getitem__)
    blocks = allowed[limited_by]
    clusters, share = fill_with_clusters(gpu, blocks, cluster)
    return Occupancy(blocks, blocks * warps, limited_by, allowed, allocated, clusters, share)


def carveout_for(gpu: Gpu, shared_bytes: int) -> int:
    """The driver gives shared memory the smallest of its sizes that holds these bytes."""
    sizes = (min(1024 * size, gpu.limits.shared) for size in gpu.constants.shared_carveouts)
    return min((size for size in sizes if size >= shared_bytes), default=gpu.limits.shared)


def fill_with_clusters(gpu: Gpu, blocks_per_sm: int, cluster: int) -> tuple[int, float]:
    """The clusters that are active at once, and the share of the room for blocks that they fill."""
    groups = gpu.chip.cluster_groups or [gpu.chip.sms]
    clusters = sum(_clusters_in_group(sms, blocks_per_sm, cluster) for sms in groups)
    return clusters, clusters * cluster / (gpu.chip.sms * blocks_per_sm) if blocks_per_sm else 0.0


def cluster_guesses(gpu: Gpu, cluster: int) -> list[Assumption]:
    """No group splits a TPC, so only larger clusters depend on the chip's layout."""
    groups = gpu.chip.cluster_groups
    if cluster <= _SMS_IN_TPC:
        return []
    if not groups:
        message = f"how {gpu.name} groups its SMs is unknown, so the active clusters are an upper bound"
        return [Assumption("cluster-layout", message)]
    if gpu.origins["chip.cluster_groups"].kind in ("measured", "published"):
        return []
    sizes = ", ".join(map(str, groups))
    return [Assumption("cluster-layout", f"{gpu.name}'s groups of {sizes} SMs are inferred, not published")]


def _warps_that_registers_allow(gpu: Gpu, registers: int) -> int:
    """Each scheduler has its own part of the register file, and a warp cannot straddle two."""
    schedulers = gpu.constants.schedulers
    per_warp = _round_up(registers * WARP_SIZE, gpu.limits.register_unit)
    return gpu.limits.registers // schedulers // per_warp * schedulers


def _clusters_in_group(sms: int, blocks_per_sm: int, cluster: int) -> int:
    """A cluster's blocks go to different SMs of one group."""
    return sms * blocks_per_sm // cluster if sms >= cluster else 0


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def _check(gpu: Gpu, threads: int, registers: int, shared: int, cluster: int) -> None:
    limits = gpu.limits
    if not 1 <= threads <= limits.threads_per_block:
        raise UsageError(f"a block has 1 to {limits.threads_per_block} threads, not {threads}")
    if not 0 <= registers <= limits.registers_per_thread:
        raise UsageError(f"a thread has 0 to {limits.registers_per_thread} registers, not {registers}")
    if shared < 0:
        raise UsageError(f"a block cannot have {shared} bytes of shared memory")
    if cluster > 1 and limits.cluster == 1:
        raise UsageError(f"{gpu.name} has no thread-block clusters")
    if not 1 <= cluster <= limits.cluster:
        raise UsageError(f"a cluster on {gpu.name} has 1 to {limits.cluster} blocks, not {cluster}")
