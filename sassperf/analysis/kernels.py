"""One kernel under one set of options. Each stage is worked out when first asked for, and then kept."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING

from sassperf.analysis.hardware import choose_gpu
from sassperf.analysis.l1_size import l1_for_spills
from sassperf.analysis.launch_setting import choose_launch, residency_of_launch
from sassperf.analysis.loops import LoopAnalysis
from sassperf.analysis.parameter_types import typed
from sassperf.analysis.residency import DEFAULT_THREADS, block_in_code, choose_residency
from sassperf.analysis.tensor_memory import tensor_memory_of
from sassperf.assumptions import Assumption
from sassperf.cfg.loops import Loop, find_loops, hottest_first
from sassperf.core.code import Code
from sassperf.core.roles import smallest_block
from sassperf.core.setup import Setup, Tcgen05Shape
from sassperf.errors import InputError, UsageError
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import UNDECODED, Instruction, Operation
from sassperf.isa.kernel import Block, Kernel, Resources
from sassperf.isa.matrix import MATRIX_OPCODES, WARP_MATRIX_OPCODES
from sassperf.isa.operands import Name
from sassperf.isa.properties import opcodes, special_of
from sassperf.lazy import cached_property
from sassperf.machine.model import Gpu
from sassperf.machine.names import parse_arch
from sassperf.options import Options

if TYPE_CHECKING:
    from sassperf.analysis.launches import LaunchAnalysis

# Above a half, so that the remainder of a loop unrolled twice is not hot.
_HOT_SHARE = 2 / 3
_LISTED_LOOPS = 8
_LEAST_LAUNCH_SHARE = 0.1
_HOT_RATIO = 4
"""In a launch, a loop is hot unless another takes this many times as long."""
_DEFAULT_ITERATIONS = 16
_LARGER_SAMPLE = 4
_SELDOM = 1e-6
"""How often code off the usual path runs."""
_BLOCK_SHAPE = Assumption("block-shape", "the code reads threadIdx.y, but the block is taken to lie along x")
_GLOBAL_LOADS = opcodes("load", "async_copy") & opcodes("global") | opcodes("tensor_load", "bulk_load")
_MEMORY_GUESSES = {
    "l1": Assumption("loads-hit-l1", "global loads hit L1, as --memory says"),
    "l2": Assumption("loads-hit-l2", "global loads hit L2, which this SM has to itself; --memory sets that"),
    "l2-all": Assumption("loads-hit-l2-all", "global loads hit L2, with all SMs at work, as --memory says"),
    "dram": Assumption(
        "loads-from-dram", "global loads come from DRAM, with all SMs at work, as --memory says"
    ),
}
CUT_OFF = "the listing is cut off before the kernel's end, so its hottest loop may be missing"
_TCGEN05_SHAPE = re.compile(r"(\d{1,3})x(\d{1,3})(?::(\w+))?")


class NoSuchAddressError(InputError):
    """`--loop` or `--branch` names nothing in this kernel. That is an error only if it suits no kernel."""


class KernelAnalysis:
    """Raises UsageError where the options do not suit the kernel."""

    def __init__(
        self,
        kernel: Kernel,
        options: Options,
        scheduled: Kernel | None = None,
        default_iterations: int = _DEFAULT_ITERATIONS,
    ) -> None:
        """`scheduled` is the `kernel` of another analysis of the same code."""
        self.listed = kernel
        self.options = options = options.for_kernel(kernel.name)
        self.gpu = choose_gpu(kernel.arch, options, kernel.launch.device if kernel.launch else None)
        self.arch = kernel.arch or (str(parse_arch(options.arch)) if options.arch else self.gpu.arch)
        self._scheduled = scheduled
        self._check_branches()
        self.launch = launch = choose_launch(kernel, self.gpu, options, self._block_in_code)
        if launch:
            self.residency = residency_of_launch(kernel, launch, self.gpu, options)
        else:
            self.residency = choose_residency(
                self._resources, self.gpu, options, self._block_in_code, tensor_memory_of(kernel)
            )
        self.sms = max(1, round(self.gpu.chip.sms * self.residency.sm_share))
        """Those that can get blocks."""
        places = max(1, self.sms // prod(launch.cluster)) if launch else 1
        self.setup = Setup(
            self.residency.block,
            typed(
                kernel, dict(enumerate(launch.parameters or () if launch else ())) | {**options.parameters}
            ),
            options.branches,
            tcgen05_shape(options.tcgen05),
            shape_known=self.residency.block_source in ("flag", "required", "launch"),
            grid=launch.grid if launch else None,
            cluster=launch.cluster if launch else (1, 1, 1),
            dynamic_shared=launch.dynamic_shared if launch else None,
            resident_clusters=places * max(1, self.residency.room.blocks_per_sm),
            ordered_indices=options.indices == "ordered",
            default_iterations=default_iterations,
            counts=launch.counts if launch else None,
        )

    @cached_property
    def launched(self) -> "LaunchAnalysis | None":
        """The whole launch, where there is one."""
        if not self.launch:
            return None
        analysis = self.run_whole(self.code)
        return self.run_whole(self.code, _LARGER_SAMPLE) if analysis.outruns_the_sm else analysis

    @cached_property
    def typical(self) -> "LaunchAnalysis":
        """One SM's blocks from entry to exit, with the default iterations of each loop of unknown length."""
        return self.run_whole(
            Code(self.kernel, replace(self.setup, grid=None, cluster=(1, 1, 1))) if self.launch else self.code
        )

    def run_whole(self, code: Code, effort: float = 1) -> "LaunchAnalysis":
        # Start-up is most of one listing's time, and a listing has no launch.
        from sassperf.analysis.launches import LaunchAnalysis

        return LaunchAnalysis(self, code, effort)

    @cached_property
    def kernel(self) -> Kernel:
        """As listed, with its architecture named and with a control word on every instruction."""
        if self._scheduled:
            return self._scheduled
        kernel = self.listed if self.listed.arch else replace(self.listed, arch=self.arch)
        if not self._without_controls:
            return kernel
        from sassperf.controls.scheduling import derive_controls

        return derive_controls(kernel, self.gpu)

    @cached_property
    def code(self) -> Code:
        return Code(self.kernel, self.setup)

    @cached_property
    def l1_without_launch(self) -> tuple[int, Assumption | None]:
        return l1_for_spills(self.kernel, self.gpu, self.residency)

    @cached_property
    def loops(self) -> tuple[LoopAnalysis, ...]:
        """Hottest first; with `--loop`, that one alone. Of a launch, those that run."""
        address = self.options.loop
        if address is not None:
            chosen: Sequence[Loop] = (self._loop_at(address, find_loops(self.kernel)),)
        else:
            chosen = self.launched.loops if self.launched else self._ranked_loops()
        return tuple(LoopAnalysis(self, loop) for loop in chosen)

    @cached_property
    def hot_loops(self) -> tuple[LoopAnalysis, ...]:
        """The hottest loop, those that come close, and those that other warps run beside it."""
        if self.launched and self.options.loop is None:
            shares = [self.launched.share_of(each.loop) for each in self.loops]
            least = max(_LEAST_LAUNCH_SHARE, max(shares, default=0) / _HOT_RATIO)
            return tuple(each for each, share in zip(self.loops, shares, strict=True) if share >= least)
        if len(self.loops) <= 1:
            return self.loops
        hottest, partners = self.loops[0].loop, self.loops[0].partners
        return tuple(each for each in self.loops if each.loop in partners or _comes_close(each.loop, hottest))

    @cached_property
    def unknown_opcodes(self) -> tuple[str, ...]:
        forms = {(each.operation.opcode, each.operation.modifiers) for each in self.listed.instructions}
        return tuple(sorted({form[0] for form in forms if not _is_known(*form, self.gpu)} - {UNDECODED}))

    @property
    def has_fixed_block(self) -> bool:
        """Whether more warps mean more blocks, not a larger one."""
        is_fixed = self.setup.shape_known or self.residency.block_source == "code"
        return is_fixed or self._threads_needed > DEFAULT_THREADS

    def with_warps(self, warps: int) -> "KernelAnalysis":
        """What `--warps` would give."""
        block = self.residency.block if self.has_fixed_block else None
        options = replace(self.options, warps=warps, block=block)
        return KernelAnalysis(self.listed, options, self.kernel, self.setup.default_iterations)

    def without_launch(self) -> "KernelAnalysis":
        """The same code and blocks, with nothing known of the grid or the arguments."""
        options = replace(self.options, grid=None, block=self.residency.block, warps=self.residency.warps)
        return KernelAnalysis(replace(self.listed, launch=None), options)

    def with_default_iterations(self, iterations: int) -> "KernelAnalysis":
        return KernelAnalysis(self.listed, self.options, self.kernel, iterations)

    def guesses_about(self, instructions: tuple[Instruction, ...]) -> list[Assumption]:
        """The assumptions that come from the listing, the GPU and the launch, for this part of the code."""
        guesses = list(self.residency.assumptions)
        if self.setup.block[1] == 1 and not self.setup.shape_known and self._reads_second_dimension:
            guesses.append(_BLOCK_SHAPE)
        if self.listed.is_cut_off:
            guesses.append(Assumption("listing-cut-off", CUT_OFF))
        if self._without_controls and not self._without_controls.isdisjoint(i.address for i in instructions):
            message = "the listing has no control words; stalls and scoreboards are derived from dependencies"
            guesses.append(Assumption("control-words-derived", message))
        used = {each.operation.opcode for each in instructions}
        if unknown := used.intersection(self.unknown_opcodes):
            guesses.append(Assumption("unknown-opcode", f"a default cost for {', '.join(sorted(unknown))}"))
        if UNDECODED in used:
            message = "the listing has only the encoding of some instructions; each has a default cost"
            guesses.append(Assumption("undecoded-instruction", message))
        if not self.launch and not used.isdisjoint(_GLOBAL_LOADS):
            guesses.append(_MEMORY_GUESSES[self.options.memory])
        if self.gpu.stands_in_for:
            message = f"the table of {self.gpu.name} stands in for {self.gpu.stands_in_for}"
            guesses.append(Assumption("stand-in-table", message))
        return guesses

    def _ranked_loops(self) -> tuple[Loop, ...]:
        """The hottest first, counting how likely the block's threads are to reach each."""
        found = find_loops(self.kernel)
        if len(found) <= 1:
            return found
        return hottest_first(replace(loop, heat=loop.heat * self._chance_of(loop)) for loop in found)

    def _chance_of(self, loop: Loop) -> float:
        arrivals = self.code.arrivals(loop)
        # The inner loop of a triangle is skipped only in the outer one's first iteration.
        return arrivals.chance if arrivals.warps or self.code.arrivals(loop, True).warps else _SELDOM

    @cached_property
    def _reads_second_dimension(self) -> bool:
        reads = opcodes("read_special")
        operations = (each.operation for each in self.listed.instructions)
        names = (each.operands[-1] for each in operations if each.opcode in reads and each.operands)
        return any(isinstance(each, Name) and special_of(each.text) == "thread_y" for each in names)

    @cached_property
    def _without_controls(self) -> frozenset[int]:
        return frozenset(each.address for each in self.listed.instructions if each.control is None)

    @property
    def _resources(self) -> Resources:
        """Code that never touches shared memory is launched without any."""
        resources = replace(self.listed.resources, barriers=self.listed.barriers)
        if resources.dynamic_shared is None and resources.registers is not None:
            shared = opcodes(
                "shared", "generic", "async_copy", "mbarrier_other", "tensor_store", "bulk_store"
            )
            used = {each.operation.opcode for each in self.listed.instructions}
            if used.isdisjoint(shared | MATRIX_OPCODES - WARP_MATRIX_OPCODES):
                return replace(resources, dynamic_shared=0)
        return resources

    @cached_property
    def _threads_needed(self) -> int:
        setup = Setup(parameters=self.options.parameters, branches=self.options.branches)
        return smallest_block(self.kernel, setup) or 0

    def _block_in_code(self) -> Block | None:
        return block_in_code(self.kernel, self._threads_needed)

    def _check_branches(self) -> None:
        for address in self.options.branches:
            if not any(each.address == address and _is_branch(each) for each in self.listed.instructions):
                raise NoSuchAddressError(
                    self.listed.input, f"no branch at {address:#x}", kernel=self.listed.name
                )

    def _loop_at(self, address: int, loops: tuple[Loop, ...]) -> Loop:
        if around := [loop for loop in loops if loop.start <= address <= loop.end]:
            return min(around, key=lambda loop: (loop.start != address, loop.end - loop.start))
        spans = ", ".join(f"{loop.start:#x}-{loop.end:#x}" for loop in loops[:_LISTED_LOOPS]) or "none"
        cause = f"no loop at {address:#x}; the kernel has {spans}{', ...' * (len(loops) > _LISTED_LOOPS)}"
        raise NoSuchAddressError(self.listed.input, cause, kernel=self.listed.name)


def tcgen05_shape(text: str | None) -> Tcgen05Shape | None:
    if text is None:
        return None
    match = _TCGEN05_SHAPE.fullmatch(text.lower())
    if match is None:
        raise UsageError(f"--tcgen05 is written MxN or MxN:TYPE, such as 128x256:bf16, not {text!r}")
    return Tcgen05Shape(int(match[1]), int(match[2]), match[3])


def _is_branch(instruction: Instruction) -> bool:
    return instruction.target is not None or instruction.operation.opcode in opcodes("exit", "return")


def _comes_close(loop: Loop, hottest: Loop) -> bool:
    return loop.tensor == hottest.tensor and loop.heat >= _HOT_SHARE * hottest.heat


@lru_cache(maxsize=1 << 12)
def _is_known(opcode: str, modifiers: tuple[str, ...], gpu: Gpu) -> bool:
    form = Operation(".".join((opcode, *modifiers)), opcode, modifiers)
    return gpu.timing_of(form) is not None and effects_of(form).known
