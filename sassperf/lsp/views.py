"""Puts the results of an analysis on the lines of a listing, or of the source that it was compiled from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sassperf.assumptions import Assumption
from sassperf.estimates import LaunchEstimate, LoopEstimate
from sassperf.explain.blame import Ledger
from sassperf.explain.model import InstructionProfile, LaunchInstruction, SourceCost
from sassperf.explain.profile import Profile, control_word
from sassperf.isa.instruction import Control, Instruction, SourceLine
from sassperf.isa.kernel import Kernel
from sassperf.lint.findings import Finding
from sassperf.lsp.survey import Job, Remark, Survey, View
from sassperf.machine.model import Gpu
from sassperf.report.launches import iterations_of, launch_headline, sizes
from sassperf.report.limits import has_matrix_work, launch_limit, limit_of
from sassperf.report.ranges import narrowing, time_in_words
from sassperf.report.wording import (
    access_notes,
    conflict_notes,
    control_in_words,
    main_reason,
    notes,
    stall_name,
    stalls_in_words,
)
from sassperf.words import count, percent, plural, printable, short_name

_MOST_RELATED = 20
_HOVERED_INSTRUCTIONS = 8
_LEAST_SHARE = 0.005
_PTX_BRANCH = re.compile(r"\bbra(?:\.uni)?\s+([\w$]+)")


class AnalysedLoop(NamedTuple):
    estimate: LoopEstimate
    profile: Profile | None
    """None unless the loop is hot."""


class AnalysedLaunch(NamedTuple):
    estimate: LaunchEstimate
    ledger: Ledger | None
    """None if the launch is unusable."""
    instructions: tuple[LaunchInstruction, ...]


class Analysed(NamedTuple):
    kernel: Kernel
    gpu: Gpu
    launch: AnalysedLaunch | None
    loops: tuple[AnalysedLoop, ...]
    straight_line: Profile | None
    findings: tuple[Finding, ...]
    first_line: int
    """Where the kernel's text began when it was analysed."""
    moved: int = 0
    """The lines by which it has moved since."""


def add_listing(survey: Survey, job: Job, kernels: Sequence[Analysed]) -> None:
    view = survey.view(job.name)
    for each in kernels:
        instructions = each.kernel.instructions
        lines = {one.address: one.line + each.moved for one in instructions if one.line}
        if len(lines) < len(instructions):
            continue  # JSON listings have no line for each instruction.
        for finding in each.findings:
            others = finding.places[1 : _MOST_RELATED + 1]
            related = tuple((SourceLine(job.name, lines[one.address]), one.instruction) for one in others)
            view.remarks.append(_remark(finding, lines[finding.address], finding.message, related))
        if each.launch:
            view.lenses.append((lines[instructions[0].address], _launch_lens(each.launch.estimate, each.gpu)))
        for loop in each.loops:
            view.lenses.append((lines[loop.estimate.start], _lens(loop.estimate, each.gpu)))
        for instruction in instructions:
            view.hovers[lines[instruction.address]] = [_described(instruction, each.gpu)]
        for profile in filter(None, (each.straight_line, *(loop.profile for loop in each.loops))):
            _add_profiles(view, profile.instructions, lines)
        for one in each.launch.instructions if each.launch else ():
            _add_launch_instruction(view, one, lines[one.site.address])


def _add_launch_instruction(view: View, instruction: LaunchInstruction, line: int) -> None:
    facts = [f"runs {instruction.executions:,.0f} times in the launch", *access_notes(instruction)]
    if instruction.caused >= _LEAST_SHARE:
        facts.append(f"causes stalls for {percent(instruction.caused)} of the warps' time")
        hint = [view.hints.get(line), f"causes {instruction.caused:.0%} of the launch"]
        view.hints[line] = ", ".join(filter(None, hint))
    view.hovers[line].append("\n".join(facts))


def _add_profiles(view: View, profiles: Sequence[InstructionProfile], lines: Mapping[int, int]) -> None:
    for profile in profiles:
        line = lines[profile.address]
        if profile.issue_cycle is None or line in view.hints:
            continue
        hint = [f"cycle {profile.issue_cycle:.0f}"]
        if stalled := round(profile.stall_cycles):
            hint[0] += f" after {stalled} {main_reason(profile)}"
        view.hints[line] = ", ".join(hint + _conflict_hint([profile]))
        stalls = stalls_in_words(profile)
        facts = [f"issues at cycle {count(profile.issue_cycle)}{f', after {stalls}' if stalls else ''}"]
        facts += conflict_notes(profile) + notes(profile)
        if profile.caused_cycles >= 0.5:
            facts.append(f"causes {plural(profile.caused_cycles, 'cycle')} of stalls")
        facts += ["in the critical recurrence"] * profile.in_recurrence
        view.hovers[line].append("\n".join(facts))


def _conflict_hint(profiles: Sequence[InstructionProfile]) -> list[str]:
    degree = max((profile.conflict_degree for profile in profiles), default=1)
    return [f"{count(degree)}-way conflict"] if degree > 1 else []


def _described(instruction: Instruction, gpu: Gpu) -> str:
    timing = gpu.timing_of(instruction.operation)
    lines = [printable(instruction.operation.text)]
    if timing:
        lines.append(
            f"pipe {timing.pipe}, interval {timing.interval}, latency {timing.latency} on {gpu.name}"
        )
    else:
        lines.append("an unknown opcode, given a default cost")
    if instruction.control:
        lines.append(_control(instruction.control))
    return "\n".join(lines)


@cache
def _control(control: Control) -> str:
    return f"{control}: {control_in_words(control_word(control))}"


def _lens(loop: LoopEstimate, gpu: Gpu) -> str:
    parts = [f"{loop.cycles_per_iteration:.1f} cycles per iteration"]
    if has_matrix_work(loop):
        parts.append(f"tensor pipe {loop.tensor_pipe_occupancy:.0%}")
    parts.append(f"bound by {limit_of(loop)}")
    if loop.share is not None:
        parts.append(f"{iterations_of(loop)} iterations, {loop.share:.0%} of the launch")
    return f"{', '.join(parts)} ({_setting(plural(loop.warps, 'warp'), gpu, loop.assumptions)})"


def _launch_lens(launch: LaunchEstimate, gpu: Gpu) -> str:
    if launch.unusable:
        return printable(launch_headline(launch))
    figures = f"{time_in_words(launch)} for the launch, bound by {launch_limit(launch)}"
    figures += f"; {narrowing(launch)}" * bool(narrowing(launch))
    return f"{figures} ({_setting(f'a grid of {sizes(launch.grid)}', gpu, launch.assumptions)})"


def _setting(what: str, gpu: Gpu, assumptions: Sequence[Assumption]) -> str:
    parts = [f"{what} on {gpu.name}"]
    if gpu.validation != "measured":
        parts.append("model not measured")
    if assumptions:
        parts.append(f"assumes {', '.join(dict.fromkeys(guess.code for guess in assumptions))}")
    return "; ".join(parts)


def _remark(finding: Finding, line: int, message: str, related: tuple[tuple[SourceLine, str], ...]) -> Remark:
    return Remark(line, finding.severity, finding.rule, printable(message), related)


def add_source(survey: Survey, job: Job, kernels: Sequence[Analysed]) -> None:
    places = _OwnLines(job)
    for each in kernels:
        name = f"{short_name(each.kernel.name, 60)}: " if len(kernels) > 1 else ""
        sources = {one.address: one.sources for one in each.kernel.instructions}
        for finding in each.findings:
            for file, remark in _source_remarks(finding, name + finding.message, places):
                survey.view(file).remarks.append(remark)
        if each.launch:
            # A kernel's first instruction belongs to the line of its signature.
            for file, line in places.of(each.kernel.instructions[0].sources) or [SourceLine(job.name, 1)]:
                survey.view(file).lenses.append((line, name + _launch_lens(each.launch.estimate, each.gpu)))
            _add_launch_lines(survey, each.launch, places, name)
        for loop in each.loops:
            for file, line in places.of(sources[loop.estimate.end]):
                line = _ptx_label(job.text, line) if job.kind == "ptx" else line
                survey.view(file).lenses.append((line, name + _lens(loop.estimate, each.gpu)))
            if loop.profile:
                _add_lines(survey, loop.profile, places, name)


class _OwnLines:
    """Tells the user's files from the toolkit's headers."""

    def __init__(self, job: Job) -> None:
        self.document = job.name
        self._roots = job.roots
        self._names: dict[str, str | None] = {job.name: job.name}

    def of(self, sources: Sequence[SourceLine]) -> list[SourceLine]:
        """The innermost line in each of the user's files that an instruction was inlined through."""
        lines: dict[str, int] = {}
        for file, line in sources:
            if name := self._name(file):
                lines.setdefault(name, line)
        return [SourceLine(*each) for each in lines.items()]

    def _name(self, file: str) -> str | None:
        if file not in self._names:
            path = Path(file).resolve()
            # A toolkit from PyPI may lie in a virtual environment within the project.
            is_own = any(map(path.is_relative_to, self._roots)) and "site-packages" not in path.parts
            self._names[file] = str(path) if is_own else None
        return self._names[file]


def _source_remarks(finding: Finding, message: str, places: _OwnLines) -> Iterator[tuple[str, Remark]]:
    """One for each offending line. A header's line and the line that calls it point at each other."""
    chains = [places.of(place.sources) for place in finding.places]
    seen = set()
    for chain in chains:
        for depth, place in enumerate(chain):
            if place not in seen:
                seen.add(place)
                related = [(inner, "the inlined line") for inner in chain[:depth]]
                related += [(outer, "inlined here") for outer in chain[depth + 1 :]]
                yield place.file, _remark(finding, place.line, message, tuple(related))
    if all(place.file != places.document for place in seen):
        # The kernel is defined in a header, and this file only instantiates it.
        where = finding.places[0].sources[-1:] if not seen else next(filter(None, chains))
        yield places.document, _remark(finding, 1, message, tuple((each, "in this header") for each in where))


def _by_line(ledger: Ledger, places: _OwnLines) -> Mapping[SourceLine, list[int]]:
    addresses = defaultdict(list)
    for address in ledger.charges:
        for place in places.of(ledger.code[address].sources):
            addresses[place].append(address)
    return addresses


def _add_lines(survey: Survey, loop: Profile, places: _OwnLines, name: str) -> None:
    """A line answers for its own issues and for the stalls that it causes, wherever those show."""
    ledger, by_address = loop.ledger, {each.address: each for each in loop.instructions}
    for place, addresses in _by_line(ledger, places).items():
        view, cost = survey.view(place.file), ledger.cost(place, addresses)
        profiles = [by_address[each] for each in addresses if each in by_address]
        hint = [plural(round(cost.cycles), "cycle"), f"{cost.share:.0%}", *_conflict_hint(profiles)]
        view.hints.setdefault(place.line, ", ".join(hint))
        share = f"{count(cost.cycles)} cycles of a warp's iteration ({percent(cost.share)})"
        lines = [f"{name}{share} in {plural(cost.instructions, 'instruction')}{_mostly(cost)}"]
        lines += dict.fromkeys(note for profile in profiles for note in conflict_notes(profile))
        for address in sorted(addresses, key=lambda each: -ledger.caused(each))[:_HOVERED_INSTRUCTIONS]:
            text, caused = printable(ledger.code[address].operation.text), round(ledger.caused(address))
            lines.append(f"{address:04x} {text}" + f"; causes {plural(caused, 'stall cycle')}" * bool(caused))
        view.hovers.setdefault(place.line, []).append("\n".join(lines))


def _add_launch_lines(survey: Survey, launch: AnalysedLaunch, places: _OwnLines, name: str) -> None:
    """They come first, so that a line's hint is its share of the launch, within a loop or not."""
    if launch.ledger is None:
        return
    by_address = {each.site.address: each for each in launch.instructions}
    for place, addresses in _by_line(launch.ledger, places).items():
        view, cost = survey.view(place.file), launch.ledger.cost(place, addresses)
        if cost.share >= _LEAST_SHARE:
            costliest = by_address.get(cost.address or 0)
            remarks = access_notes(costliest) if costliest else []
            view.hints.setdefault(place.line, ", ".join([f"{cost.share:.0%} of the launch", *remarks]))
            share = f"{name}{percent(cost.share)} of the warps' time in the launch{_mostly(cost)}"
            view.hovers.setdefault(place.line, []).append("\n".join([share, *remarks]))


def _mostly(cost: SourceCost) -> str:
    return f"; the main stall: {stall_name(cost.label)}" if cost.label else ""


def _ptx_label(text: str, line: int) -> int:
    """The line of the label that the branch on this line goes back to."""
    before = text.split("\n")[:line]
    if branch := _PTX_BRANCH.search(before[-1]):
        labels = [
            number for number, each in enumerate(before, 1) if each.lstrip().startswith(f"{branch[1]}:")
        ]
        return labels[-1] if labels else line
    return line
