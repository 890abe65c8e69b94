"""Derives control words for a listing that has none, as ptxas would set them."""

from dataclasses import replace

from sassperf.controls.hazards import profiles_of, runs_of
from sassperf.controls.scoreboards import assign_scoreboards
from sassperf.controls.stall_counts import stall_counts, yields
from sassperf.isa.instruction import Control
from sassperf.isa.kernel import Kernel
from sassperf.machine.model import Gpu


def derive_controls(kernel: Kernel, gpu: Gpu) -> Kernel:
    """Gives every instruction a control word. Those that have one keep it."""
    instructions = kernel.instructions
    if all(instruction.control is not None for instruction in instructions):
        return kernel
    profiles = profiles_of(instructions, gpu)
    runs = runs_of(instructions)
    uses = assign_scoreboards(instructions, profiles, runs)
    stalls = [stall for run in runs for stall in stall_counts(run, profiles, uses)]
    derived = tuple(
        instruction._replace(control=instruction.control or Control(stall, yields(profile, stall), *use))
        for instruction, profile, stall, use in zip(instructions, profiles, stalls, uses, strict=True)
    )
    return replace(kernel, instructions=derived)
