"""The estimate of code without a loop."""

from dataclasses import replace

from sassperf.analysis.iterations import assumptions_in
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.assumptions import Assumption
from sassperf.core import _native
from sassperf.core.code import WHOLE_KERNEL, Code
from sassperf.core.runs import Placement, Run
from sassperf.core.steps import Issue
from sassperf.core.views import View
from sassperf.estimates import ClockRead, StraightLineEstimate
from sassperf.isa.operands import Name, RegisterOperand

_EFFORT = 0.1
_CLOCK = Name("SR_CLOCKLO")


class StraightLine:
    """One wave of blocks on an idle SM, with one iteration of any loop of unknown length."""

    def __init__(self, analysis: KernelAnalysis) -> None:
        launched, setup = analysis.launched, replace(analysis.setup, default_iterations=1)
        memory = launched.level_of(None) if launched else analysis.options.memory
        placement = Placement(1, analysis.residency.blocks, analysis.l1_without_launch[0], True, memory)
        run = Run(Code(analysis.kernel, setup), analysis.gpu, placement, effort=_EFFORT)
        self._view = View(run)
        self._events: list[_native.Event] = []
        self.totals: list[_native.Totals] = []
        self.cycles = 0
        self.assumptions: tuple[Assumption, ...] = ()
        if run.program.blocks:
            result = run.time(recorded=WHOLE_KERNEL)
            self._events, self.totals, self.cycles = result.events, result.instructions, result.last_issue + 1
            guesses = [*run.interpreted.guesses(), *result.guesses()]
            self.assumptions = assumptions_in(run, result.loops[WHOLE_KERNEL], guesses)

    def issues(self, warp: int | None = None) -> tuple[Issue, ...]:
        return self._view.issues(each for each in self._events if warp in (None, each.warp))


def estimate_straight_line(analysis: KernelAnalysis) -> StraightLineEstimate:
    line = StraightLine(analysis)
    issues = line.issues(warp=0)
    instructions = tuple(issue.step.instruction for issue in issues)
    return StraightLineEstimate(
        cycles=line.cycles,
        issue_cycles=tuple(issue.cycle for issue in issues),
        addresses=tuple(each.address for each in instructions),
        instructions=tuple(each.operation.text for each in instructions),
        clock_reads=tuple(filter(None, map(_clock_read, issues))),
        assumptions=(*analysis.guesses_about(instructions), *line.assumptions),
    )


def _clock_read(issue: Issue) -> ClockRead | None:
    instruction = issue.step.instruction
    match instruction.operation.operands:
        case (RegisterOperand(register), source) if source == _CLOCK and issue.step.lanes:
            return ClockRead(instruction.address, str(register), issue.cycle)
    return None
