"""What shared memory leaves of L1."""

from math import prod

from sassperf.analysis.occupancy import carveout_for, occupancy
from sassperf.analysis.residency import Residency, counted_registers
from sassperf.assumptions import Assumption
from sassperf.core.banks import LINE_BYTES
from sassperf.isa.kernel import Kernel
from sassperf.isa.properties import opcodes
from sassperf.machine.model import Gpu

_ASSUMED_SHARED_KB = 32
_SMALL_BLOCK = 256
_ROOMY_SHARED = 132 * 1024
_LEAST_SHARED = 32 * 1024
"""For small blocks the driver makes room for twice as many as are resident, between these two sizes."""


def l1_lines(gpu: Gpu, shared_bytes: int) -> int:
    left = gpu.limits.l1_and_shared - carveout_for(gpu, shared_bytes) - gpu.constants.l1_reserved_bytes
    return max(1, left // LINE_BYTES)


def l1_for_launch(gpu: Gpu, residency: Residency) -> int:
    if residency.carveout is not None:
        return l1_lines(gpu, residency.carveout)
    room = residency.room
    needed = room.blocks_per_sm * room.shared_per_block
    if prod(residency.block) <= _SMALL_BLOCK:
        roomy = min(2 * room.blocks_per_sm, gpu.limits.blocks) * room.shared_per_block
        needed = max(needed, min(roomy, _ROOMY_SHARED), _LEAST_SHARED if room.shared_per_block else 0)
    return l1_lines(gpu, needed)


def l1_for_spills(kernel: Kernel, gpu: Gpu, residency: Residency) -> tuple[int, Assumption | None]:
    """Without a launch. The driver makes room for as many blocks as could be resident."""
    used = {each.operation.opcode for each in kernel.instructions}
    if used.isdisjoint(opcodes("local", "generic")):
        return 1, None
    unknown = kernel.resources.static_shared is None and not residency.shared_per_block
    guessed = unknown and not used.isdisjoint(opcodes("shared", "async_copy"))
    shared = _ASSUMED_SHARED_KB * 1024 if guessed else residency.shared_per_block
    registers = kernel.resources.registers or counted_registers(kernel, gpu)
    room = occupancy(gpu, prod(residency.block), registers, shared)
    lines = l1_lines(gpu, room.blocks_per_sm * room.shared_per_block)
    message = (
        f"L1 holds the spills in what shared memory leaves it; with {_ASSUMED_SHARED_KB} KB assumed"
        f" for each block, that is {lines * LINE_BYTES // 1024} KB. A cubin has the real size."
    )
    return lines, Assumption("l1-size-assumed", message) if guessed else None
