"""Edits a region's instructions, and keeps their control words true to the edited code."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from sassperf.controls.hazards import LONGEST_STALL, Profile, Run, profiles_of
from sassperf.controls.scoreboards import ScoreboardUse
from sassperf.controls.stall_counts import stall_counts, yields
from sassperf.core.profile import Change
from sassperf.core.steps import Access, IterationSteps, Step
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import SCOREBOARDS, Control, Instruction
from sassperf.isa.operands import Register
from sassperf.machine.model import Gpu
from sassperf.readers.operations import parse_operation

Edit = Callable[[Step], Step | None]
"""Gives the step itself, another in its place, or None to remove it."""


Iterations = Sequence[IterationSteps]


def map_steps(iterations: Iterations, change: Callable[[Step], Step]) -> Change:
    """For a change that leaves the schedule as it is."""
    steps = {id(step): step for each in iterations for step in each}.values()
    return _change_of((step, change(step)) for step in steps)


def edit(iterations: Iterations, gpu: Gpu, change: Edit) -> Change:
    """Removes or replaces instructions. The others keep their order, and the waits that they need."""
    made = {
        identity: change(step)
        for identity, step in {id(step): step for each in iterations for step in each}.items()
    }
    # Iterations that differ only in their accesses have one schedule. Where paths differ, the longest counts.
    paths = {tuple(step.instruction.address for step in each): each for each in reversed(iterations)}
    united = Change()
    for iteration in sorted(paths.values(), key=len, reverse=True):
        edited = _rescheduled(iteration, [made[id(step)] for step in iteration], gpu)
        united |= _change_of(zip(iteration, edited, strict=True))
    return united


def remove(iterations: Iterations, gpu: Gpu, instructions: Iterable[Instruction]) -> Change:
    return edit_at(iterations, gpu, dict.fromkeys((each.address for each in instructions), removed))


def edit_at(iterations: Iterations, gpu: Gpu, edits: Mapping[int, Edit]) -> Change:
    """Takes an edit for each address that is to change."""

    def change(step: Step) -> Step | None:
        chosen = edits.get(step.instruction.address)
        return chosen(step) if chosen else step

    return edit(iterations, gpu, change)


def _change_of(pairs: Iterable[tuple[Step, Step | None]]) -> Change:
    replaced: dict[int, Instruction | None] = {}
    accesses: dict[int, Access] = {}
    for old, new in pairs:
        if new is None or new.instruction != old.instruction:
            replaced[old.instruction.address] = new and new.instruction
        if new and new.access and new.lanes and new.access != old.access:
            accesses[old.instruction.address] = new.access
    return Change(replaced, accesses)


def removed(_: Step) -> None:
    """The edit that removes a step."""


def _rescheduled(iteration: IterationSteps, edited: Sequence[Step | None], gpu: Gpu) -> Sequence[Step | None]:
    """`edited` has what becomes of each step."""
    if not any(edited) or all(old is new for old, new in zip(iteration, edited, strict=True)):
        return edited
    waits = _passed_on_waits(iteration, edited)
    kept = [position for position, step in enumerate(edited) if step]
    steps = [with_control(step, wait_mask=waits[n]) for n, step in enumerate(edited) if step]
    before = least_stalls(iteration, profiles_in(iteration, gpu))
    moved = iter(restalled(steps, profiles_in(steps, gpu), [before[position] for position in kept]))
    return [step and next(moved) for step in edited]


def restalled(steps: Sequence[Step], profiles: Sequence[Profile], before: Sequence[int]) -> IterationSteps:
    """Moves each stall count by as much as its least value has moved, so the compiler's own margins stay."""
    result = []
    for step, profile, old, new in zip(steps, profiles, before, least_stalls(steps, profiles), strict=True):
        if new != old:
            stall = max(1, min(control_of(step).stall + new - old, LONGEST_STALL))
            step = with_control(step, stall=stall, yields=yields(profile, stall))
        result.append(step)
    return tuple(result)


def least_stalls(steps: Sequence[Step], profiles: Sequence[Profile]) -> list[int]:
    controls = map(control_of, steps)
    uses = [ScoreboardUse(each.write_scoreboard, each.read_scoreboard, each.wait_mask) for each in controls]
    return stall_counts(Run(range(len(steps))), profiles, uses)


def profiles_in(steps: Sequence[Step], gpu: Gpu) -> list[Profile]:
    return profiles_of([step.instruction for step in steps], gpu)


def control_of(step: Step) -> Control:
    return step.instruction.control or Control()


def with_control(step: Step, **fields: int | None) -> Step:
    control = control_of(step)._replace(**fields)  # type: ignore[arg-type]
    if control == step.instruction.control:
        return step
    return step._replace(instruction=step.instruction._replace(control=control))


def with_text(step: Step, text: str) -> Step:
    return step._replace(instruction=step.instruction._replace(operation=parse_operation(text)))


def with_mnemonic(step: Step, mnemonic: str) -> Step:
    operation = step.instruction.operation
    return with_text(step, operation.text.replace(operation.mnemonic, mnemonic, 1))


def without_scoreboards(step: Step) -> Step:
    """For an instruction that now has a fixed latency, or that nothing waits for."""
    return with_control(step, write_scoreboard=None, read_scoreboard=None)


def _passed_on_waits(iteration: IterationSteps, edited: Sequence[Step | None]) -> list[int]:
    """A removed instruction's wait goes to the first that needs it. Waits for what was removed go too."""
    masks = [control_of(step).wait_mask if step else 0 for step in edited]
    for scoreboard in range(SCOREBOARDS):
        bit = 1 << scoreboard
        for position, (old, new) in enumerate(zip(iteration, edited, strict=True)):
            if not control_of(old).wait_mask & bit:
                continue
            results, sources = _under_way(iteration, edited, position, scoreboard)
            if results is None:
                masks[position] &= ~bit
            elif new is None:
                heir = _first_to_need(iteration, edited, position, scoreboard, results, sources)
                masks[heir] |= bit
    return masks


def _under_way(
    iteration: IterationSteps, edited: Sequence[Step | None], position: int, scoreboard: int
) -> tuple[set[Register] | None, set[Register]]:
    """The registers that a wait protects: those being written (None if it is for nothing), and being read."""
    results: set[Register] = set()
    sources: set[Register] = set()
    needed = False
    for earlier in range(position - 1, position - len(iteration) - 1, -1):
        if step := edited[earlier]:
            control, effects = control_of(step), effects_of(step.instruction.operation)
            if control.write_scoreboard == scoreboard:
                results.update(effects.writes)
            if control.read_scoreboard == scoreboard:
                sources.update(effects.reads)
            needed = needed or scoreboard in (control.write_scoreboard, control.read_scoreboard)
        if control_of(iteration[earlier]).wait_mask >> scoreboard & 1:
            break
    return results if needed else None, sources


def _first_to_need(
    iteration: IterationSteps,
    edited: Sequence[Step | None],
    position: int,
    scoreboard: int,
    results: set[Register],
    sources: set[Register],
) -> int:
    """The search ends at the scoreboard's next use, since a later wait would be for that use too."""
    heir = position
    for later in (n % len(iteration) for n in range(position, position + len(iteration))):
        control, effects = control_of(iteration[later]), effects_of(iteration[later].instruction.operation)
        uses_result = not results.isdisjoint(effects.reads)
        if edited[later] is None:
            # What would have been made of the result now stands for it.
            results = results.union(effects.writes) if uses_result else results
            continue
        heir = later
        overwrites = not (results | sources).isdisjoint(effects.writes)
        next_use = scoreboard in (control.write_scoreboard, control.read_scoreboard)
        if uses_result or overwrites or next_use or control.wait_mask >> scoreboard & 1:
            break
    return heir
