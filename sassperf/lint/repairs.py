"""Repairs that need no diagnosis: each gives the change that rids a region of one kind of fault.

The change is empty if there is nothing to fix. The repairs that follow from a rule's diagnosis are in that
rule's module.
"""

from sassperf.core.profile import Change
from sassperf.core.steps import Step
from sassperf.isa.instruction import Operation
from sassperf.isa.properties import opcodes, space_of
from sassperf.lint.editing import Iterations, edit
from sassperf.machine.model import Gpu


def has_bank_conflict(step: Step) -> bool:
    return step.access is not None and step.access.wavefronts > step.access.ideal_wavefronts


def is_local(operation: Operation) -> bool:
    return space_of(operation) == "local"


def is_spill(step: Step) -> bool:
    return is_local(step.instruction.operation)


def without_bank_conflicts(iterations: Iterations) -> Change:
    steps = (step for each in iterations for step in each if has_bank_conflict(step))
    return Change(conflict_free=frozenset(step.instruction.address for step in steps))


def without_spills(iterations: Iterations, gpu: Gpu) -> Change:
    """As if there were registers enough, at the same number of warps."""
    return edit(iterations, gpu, lambda step: None if is_spill(step) else step)


def without_barriers(iterations: Iterations, gpu: Gpu) -> Change:
    """Without `__syncthreads()` and other named barriers. An mbarrier stands for data, so it stays."""
    barriers = opcodes("barrier")
    return edit(iterations, gpu, lambda step: None if step.instruction.operation.opcode in barriers else step)


def with_l1_hits(iterations: Iterations) -> Change:
    accesses = (step.access for each in iterations for step in each)
    return Change(memory="l1") if any(each and each.space == "global" for each in accesses) else Change()
