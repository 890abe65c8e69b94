"""An explanation as text."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from sassperf.estimates import KernelEstimate, RecurrenceEstimate
from sassperf.explain.model import ExplainedKernel, Explanation, InstructionProfile, SourceCost, WhatIf
from sassperf.report.kernels import kernel_heading
from sassperf.report.loops import assumption_list, brief_loop, headline, loads_and_stalls
from sassperf.report.text import WIDTH, count, percent, plural, printable, shorten, table, wrap
from sassperf.report.timeline import timeline_text
from sassperf.report.wording import notes, reason_of

_CHAIN_LINKS = 24
_NOTE_INDENT = 29
_COLUMNS = {"": "<", "addr": ">", "control": "<", "pipe": "<", "issue": ">", "stall": ">", "reason": "<"}
_COLUMNS |= {"bank": ">", "line": ">"}
_CONTROL_KEY = "control: B scoreboards waited on, R and W scoreboards set, Y yield, S stall count"


def explanation_text(kernel: ExplainedKernel) -> str:
    parts = [kernel_heading(kernel.estimate)]
    for explanation in kernel.explanations:
        parts += _sections(explanation, kernel.estimate)
    if others := [brief_loop(loop) for loop in kernel.estimate.loops if not loop.hot]:
        parts.append("\n".join(["Other loops (--loop ADDRESS explains one)", *others]))
    return "\n\n".join(filter(None, parts))


def title_of(explanation: Explanation) -> str:
    if explanation.loop:
        return headline(explanation.loop)
    return f"No loop: the warps run to their end in {plural(explanation.timeline.cycles, 'cycle')}"


def _sections(explanation: Explanation, kernel: KernelEstimate) -> list[str]:
    loop = explanation.loop
    return [
        wrap(title_of(explanation), rest="  "),
        loads_and_stalls(loop) if loop else "",
        _what_ifs(explanation.what_ifs),
        _listing(explanation.instructions),
        _recurrence(explanation.recurrence) if explanation.recurrence else "",
        _source_lines(explanation.source_lines),
        timeline_text(explanation),
        assumption_list(loop.assumptions if loop else kernel.assumptions),
    ]


def _what_ifs(what_ifs: Sequence[WhatIf]) -> str:
    rows = [
        (each.description, f"{each.speedup:.2f}x", f"{each.cycles_per_iteration:.1f}", each.bottleneck)
        for each in what_ifs
    ]
    return table(rows, ("What if", "speed-up", "cycles", "then bound by"), "lrrl", indent=2) if rows else ""


def _listing(profiles: Sequence[InstructionProfile]) -> str:
    files = Counter(each.source.file for each in profiles if each.source)
    main_file = files.most_common(1)[0][0] if files else None
    header, *starts = _aligned([_cells(profile) for profile in profiles])
    lines = [f"{header}instruction"]
    by_address = {each.address: each for each in profiles}
    for profile, start in zip(profiles, starts, strict=True):
        lines += textwrap.wrap(
            printable(profile.text), WIDTH, initial_indent=start, subsequent_indent=" " * (len(start) + 2)
        )
        remarks = notes(profile, by_address)
        if profile.source and profile.source.file != main_file:
            remarks.append(f"in {PurePath(profile.source.file).name}")
        if remarks:
            lines.append(wrap("; ".join(remarks), "^ ".rjust(_NOTE_INDENT)))
    return "\n".join([*lines, "", *_key(profiles, main_file)])


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The header and the rows, without the columns that would be empty. Tighter than `table`, for width."""
    lines = [""] * (len(rows) + 1)
    for (title, side), cells in zip(_COLUMNS.items(), zip(*rows, strict=True), strict=False):
        if width := max(map(len, cells)):
            width = max(width, len(title))
            lines = [
                f"{line}{cell:{side}{width}} " for line, cell in zip(lines, (title, *cells), strict=True)
            ]
    return lines


def _cells(profile: InstructionProfile) -> list[str]:
    stalled = round(profile.stall_cycles)
    return [
        "*" if profile.in_recurrence else " ",
        f"{profile.address:04x}",
        profile.control.text.strip("[]"),
        profile.pipe,
        "-" if profile.issue_cycle is None else f"{profile.issue_cycle:.0f}",
        str(stalled or ""),
        reason_of(next(iter(profile.stalls))).short if stalled else "",
        f"{count(profile.conflict_degree)}x" if profile.conflict_degree > 1 else "",
        str(profile.source.line) if profile.source else "",
    ]


def _key(profiles: Sequence[InstructionProfile], main_file: str | None) -> list[str]:
    entries = [
        _CONTROL_KEY,
        "issue, stall: the cycle within a warp's trip, and the wait before it, on average",
    ]
    if any(each.issue_cycle is None for each in profiles):
        entries.append("-: not on the path that the warps take")
    if any(each.conflict_degree > 1 for each in profiles):
        entries.append("bank: the degree of a shared-memory bank conflict")
    if main_file:
        entries.append(f"line: of {main_file}")
    for name in dict.fromkeys(next(iter(each.stalls)) for each in profiles if round(each.stall_cycles)):
        short, _, meaning = reason_of(name)
        entries.append(f"{short}: {meaning}" if short == name else f"{short} ({name}): {meaning}")
    return [wrap(entry, "  ", "    ") for entry in entries]


def _recurrence(recurrence: RecurrenceEstimate) -> str:
    links = [
        f"    {address:04x}  {shorten(printable(text), WIDTH - 14)}"
        for address, text in zip(recurrence.addresses, recurrence.instructions, strict=True)
    ]
    if len(links) > _CHAIN_LINKS:
        links[_CHAIN_LINKS - 1 :] = [f"    and {len(links) - _CHAIN_LINKS + 1} more"]
    return "\n".join([f"  Critical recurrence (*): {plural(recurrence.cycles, 'cycle')} a trip", *links])


def _source_lines(costs: Sequence[SourceCost]) -> str:
    rows = [
        (
            shorten(printable(f"{cost.file}:{cost.line}"), 42),
            f"{cost.cycles:.1f}",
            percent(cost.share),
            count(cost.instructions),
            cost.reason or "",
        )
        for cost in costs
    ]
    headers = ("Source line", "cycles", "share", "instructions", "stalls for")
    return table(rows, headers, "lrrrl", indent=2) if rows else ""
