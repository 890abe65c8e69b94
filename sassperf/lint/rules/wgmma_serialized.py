"""Waits for all wgmmas in flight, where the code does not need the newest results."""

from collections.abc import Iterator

from sassperf.core.steps import Step
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import Operation
from sassperf.isa.operands import Immediate, Name
from sassperf.isa.properties import opcodes, semantic_of
from sassperf.lint.editing import Edit, control_of, edit_at, removed, with_text
from sassperf.lint.faults import Edited, Fault, is_move
from sassperf.lint.regions import LoopRegion
from sassperf.lint.repairs import is_local
from sassperf.words import plural

_WORTH_OVERLAPPING = 16
"""Instructions between a wait and the first use of its newest results."""
_BATCH = (
    "Issue the wgmmas back to back, commit once and wait last. If the source does so, ptxas has serialised"
    " them, and its 'Potential Performance Loss' message says why: keep calls and other uses of the"
    " accumulators out from between wgmma.fence and wgmma.wait_group"
)
_INJECTED = (
    "With -Xptxas -v it says 'warpgroup.wait is injected'. Put a wgmma.wait_group that covers the"
    " accumulators before every use of them, also after the loop and on each way out of it"
)
_IN_FLIGHT = (
    "Leave the newest group in flight with wgmma.wait_group 1, wait for it only where its results are used,"
    " and release its shared memory one step later. If the source does so, -Xptxas -v says why ptxas waits"
)


def find(region: LoopRegion) -> Iterator[Fault]:
    wgmmas = [n for n, step in enumerate(region.iteration) if _is_wgmma(step) and step.lanes]
    drains = [n for n in region.positions(*opcodes("mma_wait")) if _is_drain(region.operation(n))]
    if not wgmmas or not drains:
        return
    pipeline = _Pipeline(region, wgmmas)
    one_by_one = len(wgmmas) > 1 and {pipeline.last_before(n) for n in drains} == set(wgmmas)
    edits: dict[int, Edit] = {}
    needless, inside = [], 0
    for drain in drains:
        # Once wgmmas are serialised, ptxas reuses their operands' registers, which it otherwise would not.
        use = pipeline.first_use(drain, operands_too=not one_by_one)
        between = range(pipeline.last_before(drain) + 1, pipeline.first_after(drain))
        if use is None and drain in between and not _hands_over(region, between):
            inside += 1
            edits[between.start - 1] = _uncommitted
            edits |= {
                n: removed for n in between if region.operation(n).opcode in opcodes("mma_wait", "mma_fence")
            }
        elif use is None:
            edits[drain] = _waiting_for(1)
        elif (later := pipeline.later_place(drain, use)) is not None:
            edits |= {drain: _waiting_for(1), later: _waiting_for(0)}
        else:
            continue
        needless.append(drain)
    if not needless:
        return
    if inside:
        cause, remedy = (
            f"The tensor cores drain {plural(inside, 'time')} between {len(wgmmas)} wgmmas",
            _BATCH,
        )
    elif any(map(pipeline.follows_a_wait, needless)):
        cause, remedy = "ptxas has injected a wait that drains the tensor cores in every iteration", _INJECTED
    else:
        cause, remedy = (
            "The tensor cores drain in every iteration before their results are needed",
            _IN_FLIGHT,
        )
    by_address = {region.instructions[n].address: edit for n, edit in edits.items()}
    yield Fault(
        region.at(needless), cause, remedy, Edited(edit_at(region.iterations, region.gpu, by_address))
    )


class _Pipeline:
    """The wgmmas of an iteration. Walks go round the loop."""

    def __init__(self, region: LoopRegion, wgmmas: list[int]) -> None:
        self.region = region
        self.wgmmas = wgmmas

    def last_before(self, position: int) -> int:
        return max((n for n in self.wgmmas if n < position), default=self.wgmmas[-1])

    def first_after(self, position: int) -> int:
        return min((n for n in self.wgmmas if n > position), default=self.wgmmas[0])

    def groups_before(self, drain: int) -> list[list[int]]:
        """Those that may be in flight at this wait, the newest first."""
        groups: list[list[int]] = []
        for n in self._round(drain, -1):
            operation = self.region.operation(n)
            if groups and _is_drain(operation):
                break
            if n in self.wgmmas:
                if not groups or Name("gsb0") in operation.operands:
                    groups.append([])
                groups[-1].append(n)
        return groups

    def first_use(self, drain: int, operands_too: bool) -> int | None:
        """What first needs the newest group to be done, before a later group's wait sees to that."""
        newest = [effects_of(self.region.operation(n)) for n in self.groups_before(drain)[0]]
        results = {register for each in newest for register in each.writes}
        operands = {register for each in newest for register in each.reads if register.file == "R"}
        guarded = operands - results if operands_too else set()
        issued = False
        for n in self._round(drain, 1):
            operation = self.region.operation(n)
            effects = effects_of(operation)
            if issued and _is_wait(operation):
                break
            if n in self.wgmmas:
                issued = True
            elif not guarded.isdisjoint(effects.writes):
                return n
            elif not results.isdisjoint(effects.reads):
                if not is_move(operation) and not is_local(operation):
                    return n
                results.update(effects.writes)
            else:
                results.difference_update(effects.writes)
        return None

    def later_place(self, drain: int, use: int) -> int | None:
        """An instruction whose place the wait can take, if work on an older group comes before the use."""
        _, *older = self.groups_before(drain)
        ready = {
            each for group in older for n in group for each in effects_of(self.region.operation(n)).writes
        }
        between = range(drain + 1, use)
        works = any(not ready.isdisjoint(effects_of(self.region.operation(n)).reads) for n in between)
        if not works or any(n in between for n in self.wgmmas):
            return None
        places = range(use - 1, drain + _WORTH_OVERLAPPING, -1)
        return next((n for n in places if _is_plain(self.region.iteration[n])), None)

    def follows_a_wait(self, drain: int) -> bool:
        """No programmer waits twice in a row."""
        near = (n % len(self.region.iteration) for n in range(drain - 3, drain + 4) if n != drain)
        same = (n for n in near if n != drain and self.last_before(n) == self.last_before(drain))
        return any(_is_wait(self.region.operation(n)) for n in same)

    def _round(self, start: int, direction: int) -> Iterator[int]:
        length = len(self.region.iteration)
        return ((start + direction * distance) % length for distance in range(1, length + 1))


def _is_wgmma(step: Step) -> bool:
    return step.matrix is not None and step.matrix.kind == "warpgroup"


def _is_wait(operation: Operation) -> bool:
    return semantic_of(operation) == "mma_wait"


def _is_drain(operation: Operation) -> bool:
    return _is_wait(operation) and Immediate(0) in operation.operands


def _is_plain(step: Step) -> bool:
    control = control_of(step)
    tracked = control.wait_mask or control.write_scoreboard is not None or control.read_scoreboard is not None
    return not tracked and bool(effects_of(step.instruction.operation).writes)


def _hands_over(region: LoopRegion, between: range) -> bool:
    """The operands' buffer goes to other warps here, so the batches on either side stay apart."""
    return any(region.operation(n).opcode in opcodes("barrier", "mbarrier_other") for n in between)


def _uncommitted(step: Step) -> Step:
    return with_text(step, step.instruction.operation.text.replace(", gsb0", ""))


def _waiting_for(groups: int) -> Edit:
    return lambda step: with_text(step, f"WARPGROUP.DEPBAR.LE gsb0, {groups:#x}")
