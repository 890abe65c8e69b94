"""Gives two versions of a kernel the same launch, where a launch is only guessed.

Adding or dropping `__launch_bounds__` changes the guess, but not how the program launches the kernel.
"""

import bz2
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import lcm
from typing import NamedTuple

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.residency import warps_of
from sassperf.compare.code import kernel_of
from sassperf.compare.profiles import KernelProfile
from sassperf.compare.profiling import profile_kernel
from sassperf.isa.kernel import Block
from sassperf.options import Options

# Every GPU's SM holds this many.
_MOST_WARPS = 32


class Aligned(NamedTuple):
    old: KernelProfile
    new: KernelProfile
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Aligner:
    options: Options
    code_of: Callable[[KernelProfile], bytes] = lambda kernel: kernel.packed
    """An old kernel's compressed record; empty if it was not kept."""

    def align(self, old: KernelProfile, new: KernelProfile) -> Aligned:
        block = _common_block(old, new)
        if block is None and _common_warps(old, new) is None:
            return Aligned(old, new)
        old = replace(old, packed=self.code_of(old))
        if (
            block
            and not old.packed
            and new.block_source != "required"
            and warps_of(old.block) <= warps_of(block)
        ):
            block = old.block
        if block:
            old, new = (self._launched(each, block, None) for each in (old, new))
        if warps := _common_warps(old, new):
            old, new = (self._launched(each, each.block, warps) for each in (old, new))
        if (block and old.block != new.block) or (warps and old.warps != new.warps):
            return Aligned(old, new, ("the launches are guessed and differ; set --block and --warps",))
        return Aligned(old, new, ("the inputs differ in what they say of the launch, so both got one guess",))

    def _launched(self, kernel: KernelProfile, block: Block, warps: int | None) -> KernelProfile:
        if not kernel.packed or (block == kernel.block and warps in (None, kernel.warps)):
            return kernel
        own = self.options.for_kernel(kernel.name)
        code = kernel_of(bz2.decompress(kernel.packed), kernel.name, kernel.input)
        profile = profile_kernel(KernelAnalysis(code, replace(own, block=block, warps=warps or own.warps)))
        return replace(profile, id=kernel.id, block_source=kernel.block_source)


def _common_block(old: KernelProfile, new: KernelProfile) -> Block | None:
    """That of the one version which says anything of its block."""
    informed = [each.block for each in (old, new) if each.block_source != "assumed"]
    return informed[0] if len(informed) == 1 and old.block != new.block else None


def _common_warps(old: KernelProfile, new: KernelProfile) -> int | None:
    """Where occupancy is unknown, one block is resident, and that must not favour the larger block."""
    if old.warps == new.warps or (old.limited_by and new.limited_by):
        return None
    if old.limited_by or new.limited_by:
        return (old if old.limited_by else new).warps if old.block == new.block else None
    warps = lcm(old.warps, new.warps)
    return warps if warps <= _MOST_WARPS else None
