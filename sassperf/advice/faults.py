"""What a rule is given, and what it answers."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from sassperf.analysis.loops import LoopAnalysis
from sassperf.flow.dependencies import Dependency, dependencies
from sassperf.flow.trace import Step, Trip
from sassperf.isa.instruction import Instruction
from sassperf.timing.workload import Workload


class Fault(NamedTuple):
    instructions: Iterable[Instruction]
    """Those in the loop that show it."""
    cause: str
    remedy: str | Callable[[], str]
    """A function where it takes a search, which only a fault that is reported should pay for."""
    mended: Workload
    fewest_cycles: float = 0
    """What the remedy can reach at best, where `mended` does not show that limit."""


class HotLoop:
    """A loop, with the views of it that several rules need."""

    def __init__(self, analysis: LoopAnalysis) -> None:
        self.analysis = analysis
        self.gpu = analysis.gpu
        self.workload = analysis.workload
        self.kernel = analysis.owner.kernel

    @cached_property
    def trips(self) -> list[Trip]:
        """The trips of every kind of warp."""
        roles = {id(trips): trips for trips in self.workload.trace.warps}
        return [trip for trips in roles.values() for trip in trips]

    @cached_property
    def steps(self) -> list[Step]:
        """Everything that some lane executes. Cold paths are not in a trace."""
        return list({id(step): step for trip in self.trips for step in trip if step.lanes}.values())

    @cached_property
    def trip(self) -> Trip:
        """The longest trip."""
        return max(self.trips, key=len)

    @cached_property
    def instructions(self) -> list[Instruction]:
        """Those of `trip`. Positions count in this list."""
        return [step.instruction for step in self.trip]

    @cached_property
    def inputs(self) -> list[list[Dependency]]:
        """For each position, where its operands come from."""
        inputs: list[list[Dependency]] = [[] for _ in self.trip]
        for dependency in dependencies(self.instructions):
            inputs[dependency.consumer].append(dependency)
        return inputs

    @cached_property
    def uses(self) -> list[list[Dependency]]:
        """For each position, where its results go."""
        uses: list[list[Dependency]] = [[] for _ in self.trip]
        for inputs in self.inputs:
            for dependency in inputs:
                uses[dependency.producer].append(dependency)
        return uses

    def positions(self, *opcodes: str) -> list[int]:
        return [
            position
            for position, step in enumerate(self.trip)
            if step.lanes and step.instruction.operation.opcode in opcodes
        ]

    def at(self, positions: Iterable[int]) -> list[Instruction]:
        return [self.instructions[position] for position in sorted(positions)]
