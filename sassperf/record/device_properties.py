"""What cudaDeviceGetAttribute and cudaGetDeviceProperties say of a GPU, from its table."""

import struct
from typing import NamedTuple

from sassperf.machine.model import Gpu

MEMORY_BYTES = 32 << 30
"""The tables do not list it."""
_STRUCT_BYTES = {12: 1032, 13: 1008}
_NAME_BYTES = 255
# The tables have only the bandwidth, which programs work out from a width and a clock.
_BUS_BITS = 1024
_DEFAULT_SHARED = 48 << 10


class _Property(NamedTuple):
    attribute: int | None
    offsets: tuple[int | None, int | None]
    """In cudaDeviceProp, of CUDA 12 and of CUDA 13."""
    value: int
    form: str = "i"


def attribute(gpu: Gpu, number: int) -> int:
    """What the table has no figure for, such as the limits of textures, is 0."""
    return next((each.value for each in _properties(gpu) if each.attribute == number), 0)


def properties(gpu: Gpu, version: int) -> bytes:
    data = bytearray(f"NVIDIA {gpu.title}".encode()[:_NAME_BYTES].ljust(_STRUCT_BYTES[version], b"\0"))
    for _, offsets, value, form in _properties(gpu):
        if offset := offsets[version == 13]:
            struct.pack_into(f"<{form}", data, offset, value)
    return bytes(data)


def default_dynamic_shared(static: int) -> int:
    return max(0, _DEFAULT_SHARED - static)


def _properties(gpu: Gpu) -> list[_Property]:
    limits, chip, number = gpu.limits, gpu.chip, int(gpu.arch.removeprefix("sm_"))
    memory_kilohertz = round((chip.dram_gb_per_s or 0) * 8e6 / 2 / _BUS_BITS)
    return [
        _Property(None, (288, 288), MEMORY_BYTES, "Q"),  # totalGlobalMem
        _Property(8, (296, 296), _DEFAULT_SHARED, "Q"),  # sharedMemPerBlock
        _Property(12, (304, 304), limits.registers),  # regsPerBlock
        _Property(10, (308, 308), 32),  # warpSize
        _Property(11, (312, 312), 2**31 - 1, "Q"),  # memPitch
        _Property(1, (320, 320), limits.threads_per_block),  # maxThreadsPerBlock
        *(
            _Property(2 + n, (324 + 4 * n,) * 2, size) for n, size in enumerate((1024, 1024, 64))
        ),  # maxThreadsDim
        *(_Property(5 + n, (336 + 4 * n,) * 2, size) for n, size in enumerate((2**31 - 1, 65535, 65535))),
        _Property(13, (348, None), chip.clock_mhz * 1000),  # clockRate
        _Property(9, (352, 352), 64 << 10, "Q"),  # totalConstMem
        _Property(75, (360, 360), number // 10),  # major
        _Property(76, (364, 364), number % 10),  # minor
        _Property(14, (368, 368), 512, "Q"),  # textureAlignment
        _Property(15, (384, None), 1),  # deviceOverlap
        _Property(16, (388, 384), chip.sms),  # multiProcessorCount
        _Property(19, (400, 392), 1),  # canMapHostMemory
        _Property(31, (576, 560), 1),  # concurrentKernels
        _Property(40, (600, 584), 2),  # asyncEngineCount
        _Property(41, (604, 588), 1),  # unifiedAddressing
        _Property(36, (608, None), memory_kilohertz),  # memoryClockRate
        _Property(37, (612, 592), _BUS_BITS),  # memoryBusWidth
        _Property(38, (616, 596), chip.l2_bytes or 0),  # l2CacheSize
        _Property(39, (624, 604), limits.warps * 32),  # maxThreadsPerMultiProcessor
        _Property(78, (628, 608), 1),  # streamPrioritiesSupported
        _Property(79, (632, 612), 1),  # globalL1CacheSupported
        _Property(80, (636, 616), 1),  # localL1CacheSupported
        _Property(81, (640, 624), limits.shared, "Q"),  # sharedMemPerMultiprocessor
        _Property(82, (648, 632), limits.registers),  # regsPerMultiprocessor
        _Property(83, (652, 636), 1),  # managedMemory
        _Property(89, (676, 656), 1),  # concurrentManagedAccess
        _Property(95, (688, 668), 1),  # cooperativeLaunch
        _Property(97, (696, 672), limits.shared - limits.shared_reserved, "Q"),  # sharedMemPerBlockOptin
        _Property(106, (712, 688), limits.blocks),  # maxBlocksPerMultiProcessor
        _Property(111, (720, 696), limits.shared_reserved, "Q"),  # reservedSharedMemPerBlock
        _Property(99, (728, 704), 1),  # hostRegisterSupported
        _Property(115, (744, 720), 1),  # memoryPoolsSupported
        _Property(120, (772, 748), limits.cluster > 1),  # clusterLaunch
    ]
