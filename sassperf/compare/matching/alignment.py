"""Estimates two versions of a kernel with the same knowledge.

One input may say more than the other: a launch, the content of constant banks, a launch bound. None of that
is a change in how the program runs, so it must not decide a verdict.
"""

import bz2
import dataclasses
from collections.abc import Callable
from math import lcm
from typing import Any, NamedTuple

from msgspec.structs import replace

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.residency import warps_of
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.summaries.kernels import summarise_kernel
from sassperf.compare.summaries.stored_code import kernel_of
from sassperf.compare.summaries.stored_launch import StoredLaunch
from sassperf.errors import SassperfError, UsageError
from sassperf.isa.kernel import Block, Kernel
from sassperf.options import Options
from sassperf.readers.arguments import misfit

# Every GPU's SM holds this many.
_MOST_WARPS = 32
_LAUNCH_LOST = (
    "the old build had a launch, and this one has none; give it in a launch file, "
    "or make the configuration's `match` fit the kernel's name"
)


class Aligned(NamedTuple):
    old: KernelSummary
    new: KernelSummary
    remarks: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, slots=True)
class Aligner:
    options: Options
    stored_code: Callable[[KernelSummary], bytes] = lambda kernel: b""
    """The compressed record of a baseline's kernel; empty if it was not kept."""
    stored_options: Options | None = None
    """A baseline's, where the configuration has changed its launches since."""

    def align(self, old: KernelSummary, new: KernelSummary) -> Aligned:
        remarks: tuple[str, ...] = ()
        if old.whole and not new.whole:
            return Aligned(old, replace(new, unusable=_LAUNCH_LOST, lent=True))
        if new.whole and not old.whole:
            try:
                old = self._with_launch_of(new, old)
            except SassperfError:
                new = self._estimated(new, _code_of(new, None), grid=None)
                remarks = ("only the new build has a launch, so both are compared without it",)
        if (
            old.launch and new.launch and not new.unusable
        ):  # A GPU's clocks differ from one profile to the next.
            new = self.launched(new, replace(new.launch, device=old.launch.device))
        if new.whole and (old.unusable or new.unusable):
            return Aligned(old, new, remarks)
        old, new = self._knowing_no_more(old, new), self._knowing_no_more(new, old)
        if self._hides_occupancy(old, new):
            remarks = (
                *remarks,
                "both builds are taken to have no dynamic shared memory; --dynamic-shared sets that",
            )
            static = Aligner(dataclasses.replace(self.options, dynamic_shared=0), self.stored_code)
            old, new = (static._estimated(each, _code_of(self._with_code(each), None)) for each in (old, new))
            return static._with_one_guess(old, new, remarks)
        return self._with_one_guess(old, new, remarks)

    def launched(self, kernel: KernelSummary, launch: StoredLaunch) -> KernelSummary:
        """Raises SassperfError if the launch does not suit the kernel."""
        if launch == kernel.launch:
            return kernel
        code = _code_of(self._with_code(kernel), launch)
        sizes = code.resources.parameters
        if code.launch and sizes and (cause := misfit(code.launch.parameters, sizes)):
            raise UsageError(cause)
        return self._estimated(kernel, code)

    def _with_launch_of(self, new: KernelSummary, old: KernelSummary) -> KernelSummary:
        if new.launch:
            return self.launched(replace(old, lent=True, contents=new.contents), new.launch)
        code = _code_of(self._with_code(old), None)
        code = dataclasses.replace(code, name=new.name)  # The settings know it by that name.
        return replace(summarise_kernel(KernelAnalysis(code, self.options)), id=old.id, name=old.name)

    def _hides_occupancy(self, old: KernelSummary, new: KernelSummary) -> bool:
        """One block is resident for want of the dynamic shared memory, so fewer blocks would go unseen."""
        unknown = all("one-block-resident" in each.assumptions and each.registers for each in (old, new))
        changed = (old.registers, old.shared_bytes) != (new.registers, new.shared_bytes)
        return bool(
            unknown and changed and old.shared_bytes and new.shared_bytes and self._with_code(old).packed
        )

    def _knowing_no_more(self, kernel: KernelSummary, other: KernelSummary) -> KernelSummary:
        """A listing has no constants, and nor has a baseline of the first version."""
        banks = set(other.unknown_banks) - set(kernel.unknown_banks)
        tensor_memory = None if other.tensor_memory is None else kernel.tensor_memory
        counted = kernel.counted and other.counted
        if not banks and (tensor_memory, counted) == (kernel.tensor_memory, kernel.counted):
            return kernel
        if not (kernel := self._with_code(kernel)).packed:
            return kernel
        code = _code_of(kernel, kernel.launch)
        code = dataclasses.replace(
            code,
            constants=tuple(each for each in code.constants if each[0] not in banks),
            jump_targets=() if banks else code.jump_targets,
            resources=dataclasses.replace(code.resources, tensor_memory=tensor_memory),
            launch=code.launch if counted or not kernel.launch else kernel.launch.launch(kernel.contents),
        )
        return self._estimated(kernel, code)

    def _with_one_guess(self, old: KernelSummary, new: KernelSummary, remarks: tuple[str, ...]) -> Aligned:
        """Adding or dropping `__launch_bounds__` changes the guess at the block, but not the launch."""
        block = _common_block(old, new)
        if old.whole or new.whole or (block is None and _common_warps(old, new) is None):
            return Aligned(old, new, remarks)
        old = self._with_code(old)
        stays = not old.packed and new.block_source != "required"
        if block and stays and warps_of(old.block) <= warps_of(block):
            block = old.block
        if block:
            old, new = (self._resident(each, block, None) for each in (old, new))
        if warps := _common_warps(old, new):
            old, new = (self._resident(each, each.block, warps) for each in (old, new))
        if (block and old.block != new.block) or (warps and old.warps != new.warps):
            return Aligned(old, new, (*remarks, "the blocks are guessed and differ; set --block and --warps"))
        return Aligned(old, new, (*remarks, "the inputs differ on the block, so both builds got one guess"))

    def _with_code(self, kernel: KernelSummary) -> KernelSummary:
        return kernel if kernel.packed else replace(kernel, packed=self.stored_code(kernel))

    def _resident(self, kernel: KernelSummary, block: Block, warps: int | None) -> KernelSummary:
        if not kernel.packed or (block == kernel.block and warps in (None, kernel.warps)):
            return kernel
        changes = {"block": block, "warps": warps} if warps else {"block": block}
        summary = self._estimated(kernel, _code_of(kernel, None), **changes)
        return replace(summary, block_source=kernel.block_source)

    def _estimated(self, kernel: KernelSummary, code: Kernel, **changes: Any) -> KernelSummary:
        options = (kernel.stored and self.stored_options) or self.options
        analysis = KernelAnalysis(code, dataclasses.replace(options.for_kernel(kernel.name), **changes))
        kept = {name: getattr(kernel, name) for name in ("id", "origin", "lent", "stored")}
        return replace(summarise_kernel(analysis), **kept)


def _code_of(kernel: KernelSummary, launch: StoredLaunch | None) -> Kernel:
    if not kernel.packed:
        raise UsageError("the baseline's code file is missing")
    return kernel_of(
        bz2.decompress(kernel.packed),
        kernel.name,
        kernel.input,
        launch.launch(kernel.contents) if launch else None,
    )


def _common_block(old: KernelSummary, new: KernelSummary) -> Block | None:
    """That of the one version which says anything of its block; for the same code, the lower bound."""
    if old.shape == new.shape and old.block_source == new.block_source == "bound" and old.block != new.block:
        return min(old.block, new.block)
    informed = [each.block for each in (old, new) if each.block_source != "assumed"]
    return informed[0] if len(informed) == 1 and old.block != new.block else None


def _common_warps(old: KernelSummary, new: KernelSummary) -> int | None:
    """Where occupancy is unknown, one block is resident, and that must not favour the larger block."""
    if old.warps == new.warps or (old.limited_by and new.limited_by):
        return None
    if old.limited_by or new.limited_by:
        return (old if old.limited_by else new).warps if old.block == new.block else None
    warps = lcm(old.warps, new.warps)
    return warps if warps <= _MOST_WARPS else None
