"""What a cubin's `.nv.info` sections say of a kernel: its launch bounds, parameters and jump tables."""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from math import prod
from typing import NamedTuple

from sassperf.isa.kernel import Block, Resources
from sassperf.readers.architectures import arch_number

JumpTargets = tuple[tuple[int, tuple[int, ...]], ...]

_HEADER = struct.Struct("<BBH")
_SIZED = 4
# From sm_90 on, the linker counts the driver's own kilobyte in a kernel's shared section.
_RESERVED_SHARED = 1024
_RESERVED_SINCE = 90


class Kind(IntEnum):
    """As nvdisasm names them, after `EIATTR_`."""

    MAX_THREADS = 0x05
    PARAM_CBANK = 0x0A
    REQNTID = 0x10
    KPARAM_INFO = 0x17
    REGCOUNT = 0x2F
    INDIRECT_BRANCH_TARGETS = 0x34
    CTA_PER_CLUSTER = 0x3D
    KPARAM_INFO_V2 = 0x45
    NUM_BARRIERS = 0x4C
    BLOCKS_ARE_CLUSTERS = 0x5B


class Attribute(NamedTuple):
    kind: int
    words: tuple[int, ...]


def attributes_in(section: bytes) -> Iterator[Attribute]:
    position = 0
    while position + _HEADER.size <= len(section):
        form, kind, size = _HEADER.unpack_from(section, position)
        position += _HEADER.size
        if form == _SIZED:
            yield Attribute(kind, words_of(section[position : position + size]))
            position += size
        else:
            yield Attribute(kind, (size,))


def words_of(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 4}I", data)


def own_shared(section_bytes: int, arch: str | None) -> int:
    """The static shared memory that the kernel declares, as `cudaFuncGetAttributes` gives it."""
    if arch and arch_number(arch) >= _RESERVED_SINCE and section_bytes >= _RESERVED_SHARED:
        return section_bytes - _RESERVED_SHARED
    return section_bytes


def resources_of(attributes: Sequence[Attribute], registers: int | None, shared: int | None) -> Resources:
    most, cluster = _dimensions(attributes, Kind.MAX_THREADS), _dimensions(attributes, Kind.CTA_PER_CLUSTER)
    return Resources(
        registers=registers,
        static_shared=shared,
        required_block=_dimensions(attributes, Kind.REQNTID),
        max_threads=prod(most) if most else None,
        cluster=prod(cluster) if cluster else None,
        parameters=_parameters(attributes),
        barriers=next((words[0] for kind, words in attributes if kind == Kind.NUM_BARRIERS and words), None),
        cluster_shape=cluster if cluster and prod(cluster) > cluster[0] else None,
        grid_of_clusters=any(kind == Kind.BLOCKS_ARE_CLUSTERS for kind, _ in attributes) or None,
    )


def jump_targets(attributes: Sequence[Attribute]) -> JumpTargets:
    """Each record has a branch's address, a word of flags, a count, and that many targets."""
    found = []
    for kind, words in attributes:
        position = 0
        while kind == Kind.INDIRECT_BRANCH_TARGETS and position + 3 <= len(words):
            end = position + 3 + words[position + 2]
            found.append((words[position], tuple(dict.fromkeys(words[position + 3 : end]))))
            position = end
    return tuple(sorted(found))


def _dimensions(attributes: Sequence[Attribute], wanted: Kind) -> Block | None:
    for kind, words in attributes:
        if kind == wanted and len(words) == 3 and all(words):
            return words[0], words[1], words[2]
    return None


def _parameters(attributes: Sequence[Attribute]) -> tuple[tuple[int, int], ...]:
    banks = (words[1] & 0xFFFF for kind, words in attributes if kind == Kind.PARAM_CBANK and len(words) == 2)
    base = next(banks, None)
    if base is None:
        return ()
    return tuple(
        sorted(
            (base + (words[1] >> 16), words[2] >> 18 if kind == Kind.KPARAM_INFO else words[2] & 0xFFFF)
            for kind, words in attributes
            if kind in (Kind.KPARAM_INFO, Kind.KPARAM_INFO_V2) and len(words) == 3
        )
    )
