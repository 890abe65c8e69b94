"""Charges the recorded issues to instructions, and the instructions to source lines."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean

from sassperf.analysis.arithmetic import weighted_steps
from sassperf.explain.model import ControlWord, InstructionProfile, Place, SourceCost
from sassperf.isa.instruction import SCOREBOARDS, Control, Instruction, own_line
from sassperf.machine.model import Gpu
from sassperf.timing.workload import Issue, Workload

_SCOREBOARD_STALLS = ("short_scoreboard", "long_scoreboard")


class _Tally:
    """What is known of one instruction."""

    def __init__(self, instruction: Instruction) -> None:
        self.instruction = instruction
        self.executions = 0.0
        self.wavefronts = 0.0
        self.ideal_wavefronts = 0.0
        self.issues: list[Issue] = []
        self.offsets: list[int] = []


def whole_trips(issues: Iterable[Issue]) -> list[list[Issue]]:
    """The trips that were recorded from start to end, or all pieces of trips if there is none."""
    trips: dict[tuple[int, int], list[Issue]] = defaultdict(list)
    for issue in issues:
        trips[issue.warp, issue.trip].append(issue)
    whole = [each for (warp, n), each in trips.items() if (warp, n - 1) in trips and (warp, n + 1) in trips]
    return whole or list(trips.values())


def profile_instructions(
    listed: Iterable[Instruction],
    workload: Workload,
    issues: Sequence[Issue],
    gpu: Gpu,
    recurrence: Collection[int] = (),
) -> tuple[InstructionProfile, ...]:
    """`listed` and whatever else the warps execute, such as a function that they call, by address."""
    tallies = {each.address: _Tally(each) for each in listed}
    block = workload.trace.warps
    runners = sum(bool(block[warp % len(block)]) for warp in range(workload.warps))
    for step, times in weighted_steps(workload):
        tally = tallies.setdefault(step.instruction.address, _Tally(step.instruction))
        tally.executions += times / runners
        if step.access:
            tally.wavefronts += step.access.wavefronts * times / runners
            tally.ideal_wavefronts += step.access.ideal_wavefronts * times / runners
    for trip in whole_trips(issues):
        for issue in trip:
            tally = tallies[issue.step.instruction.address]
            tally.issues.append(issue)
            tally.offsets.append(issue.cycle - trip[0].cycle)
    return tuple(_profile(tallies[address], gpu, address in recurrence) for address in sorted(tallies))


def source_costs(profiles: Sequence[InstructionProfile]) -> tuple[SourceCost, ...]:
    """The costliest line first."""
    by_line: dict[Place, list[InstructionProfile]] = defaultdict(list)
    for profile in profiles:
        if profile.source and profile.executions:
            by_line[profile.source].append(profile)
    total = sum(profile.cycles for profile in profiles)
    costs = [line_cost(place, members, total) for place, members in by_line.items()]
    return tuple(sorted(costs, key=lambda cost: -cost.cycles))


def line_cost(place: Place, profiles: Sequence[InstructionProfile], total: float) -> SourceCost:
    stalls: dict[str, float] = defaultdict(float)
    for profile in profiles:
        for reason, cycles in profile.stalls.items():
            stalls[reason] += cycles * profile.executions
    cycles = sum(profile.cycles for profile in profiles)
    return SourceCost(
        place.file,
        place.line,
        instructions=round(sum(profile.executions for profile in profiles), 2),
        cycles=round(cycles, 2),
        share=round(cycles / total, 4),
        reason=next(iter(_largest_first(stalls)), None),
    )


def _profile(tally: _Tally, gpu: Gpu, in_recurrence: bool) -> InstructionProfile:
    instruction = tally.instruction
    stalls: dict[str, float] = defaultdict(float)
    holders: Counter[int] = Counter()
    for issue in tally.issues:
        for reason, cycles in issue.stalls.items():
            stalls[reason] += cycles / len(tally.issues)
            if issue.waited_for is not None and reason in _SCOREBOARD_STALLS:
                holders[issue.waited_for] += cycles
    timing = gpu.timing_of(instruction.operation)
    source = own_line(instruction.sources)
    return InstructionProfile(
        address=instruction.address,
        text=instruction.operation.text,
        control=control_word(instruction.control or Control()),
        pipe=timing.pipe if timing else "unknown",
        executions=round(tally.executions, 4),
        issue_cycle=round(fmean(tally.offsets), 2) if tally.offsets else None,
        stall_cycles=round(sum(stalls.values()), 2),
        stalls=_largest_first(stalls),
        waited_for=holders.most_common(1)[0][0] if holders else None,
        wavefronts=round(tally.wavefronts / (tally.executions or 1), 2),
        ideal_wavefronts=round(tally.ideal_wavefronts / (tally.executions or 1), 2),
        in_recurrence=in_recurrence,
        source=Place(*source) if source else None,
    )


def control_word(control: Control) -> ControlWord:
    waits_on = tuple(board for board in range(SCOREBOARDS) if control.wait_mask >> board & 1)
    return ControlWord(
        str(control),
        control.stall,
        control.yields,
        waits_on,
        control.read_scoreboard,
        control.write_scoreboard,
    )


def _largest_first(stalls: Mapping[str, float]) -> dict[str, float]:
    return {reason: round(stalls[reason], 2) for reason in sorted(stalls, key=lambda name: -stalls[name])}
