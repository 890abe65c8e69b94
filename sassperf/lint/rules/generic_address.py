"""LD and ST, which decide at run time what space an address is in."""

import re
from collections.abc import Iterator

from sassperf.core.profile import Change
from sassperf.core.steps import Access, Step
from sassperf.isa.constant_bank import makes_generic_shared_pointers
from sassperf.isa.properties import opcodes
from sassperf.lint.editing import Edit, edit_at, with_mnemonic, with_text
from sassperf.lint.faults import Edited, Fault, census
from sassperf.lint.regions import Region

_DESCRIPTOR = re.compile(r"desc\[\w+\]|\.64(?=[]+])")
_KEPT_MODIFIERS = frozenset({"U8", "S8", "U16", "S16", "64", "128"})


def find(region: Region) -> Iterator[Fault]:
    """A generic access to global memory costs what LDG does, so only those that may be shared count."""
    generic = [
        n for n in region.positions(*opcodes("generic") - opcodes("atomic")) if region.iteration[n].access
    ]
    shared = [n for n in generic if (access := region.iteration[n].access) and access.space == "shared"]
    guessed = not shared
    if guessed and generic and not region.whole and makes_generic_shared_pointers(region.kernel):
        shared = generic
    if not shared:
        return
    edits: dict[int, Edit] = {each.address: _as_shared for each in region.at(shared)}
    for position in {producer for n in shared for producer in region.producers(n)}:
        if set(region.consumers(position)) <= set(shared):
            edits[region.instructions[position].address] = _in_32_bits
    # The run takes a pointer that may be either for a global one, but shared memory is as near as L1.
    present = Change(memory="l1" if guessed else None)
    instructions = region.at(shared)
    yield Fault(
        instructions,
        f"Generic 64-bit addresses ({census(instructions)}) {'may ' * guessed}reach shared memory",
        "Let the compiler see the space: index the __shared__ array itself, align it by adding an offset and"
        " not as an integer, inline the function that takes the pointer,"
        " or add __builtin_assume(__isShared(pointer))",
        Edited(edit_at(region.iterations, region.gpu, edits) | present, present=present),
    )


def _as_shared(step: Step) -> Step:
    operation, access = step.instruction.operation, step.access
    modifiers = (each for each in operation.modifiers if each in _KEPT_MODIFIERS)
    step = with_mnemonic(step, ".".join((f"{operation.opcode}S", *modifiers)))
    step = with_text(step, _DESCRIPTOR.sub("", step.instruction.operation.text))
    if access is None or access.space == "shared":
        return step
    return step._replace(access=Access("shared", access.bytes_per_lane, access.lines, access.lines))


def _in_32_bits(step: Step) -> Step | None:
    modifiers = step.instruction.operation.modifiers
    if "X" in modifiers:
        return None
    return (
        with_mnemonic(step, "IMAD") if step.instruction.operation.mnemonic.startswith("IMAD.WIDE") else step
    )
