"""A program's launches, a row each, by the time that they take in all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sassperf.estimates import KernelEstimate, LaunchEstimate, Problem
from sassperf.report.limits import bottleneck_name
from sassperf.report.ranges import narrowing, sum_in_words, wide_range
from sassperf.report.rows import footnotes, given_name, labels, named_table
from sassperf.report.text import duration, wrap
from sassperf.words import percent, short_name, shorten

_MOST_NAMED = 10


@dataclass(slots=True)
class Row:
    """Launches that differ in nothing that shows, as a profile has many of."""

    number: int
    """The place of the first among the kernels."""
    kernel: KernelEstimate
    launch: LaunchEstimate
    """Its `count` is that of them all."""
    measured: float | None = 0.0
    """The microseconds of them all."""

    @property
    def total(self) -> float:
        return 0 if self.launch.unusable else self.launch.count * self.launch.microseconds


def program_rows(kernels: Sequence[KernelEstimate], ordered: bool = False) -> list[Row]:
    """Unless they are `ordered` already, the unusable ones come first and then the costliest."""
    rows: dict[object, Row] = {}
    for number, kernel in enumerate(kernels):
        if launch := kernel.launch:
            shape = (launch.grid, kernel.block, launch.cycles, launch.cycles_range, launch.bottleneck)
            key = (kernel.input, kernel.name, given_name(kernel), shape, launch.unusable)
            row = rows.setdefault(key, Row(number, kernel, replace(launch, count=0)))
            row.launch = replace(row.launch, count=row.launch.count + launch.count)
            if row.measured is not None and launch.measured and "microseconds" in launch.measured:
                row.measured += launch.count * launch.measured["microseconds"]
            else:
                row.measured = None
    return sorted(rows.values(), key=lambda row: (0, 0) if ordered else (not row.launch.unusable, -row.total))


def launch_rows(kernels: Sequence[KernelEstimate], errors: Sequence[Problem], ordered: bool = False) -> str:
    rows = program_rows(kernels, ordered)
    columns = program_columns(rows)
    if "range" in columns:  # There is no room for both.
        del columns["each"]
    align = "".join("l" if header in ("range", "bound by") else "r" for header in columns)
    listing = named_table(list(columns.items()), align, [row.kernel for row in rows])
    head = [f"Time {program_time(rows)}", *left_out(rows, errors)]
    pointer = "--kernel and --view details show more, and `sassperf lint` says what to change."
    foot = [wrap(line, rest="  ") for line in (*program_key(rows), pointer)]
    head = [wrap(line, rest="  ") for line in head]
    return "\n\n".join(["\n".join(head), listing, "\n".join([*foot, footnotes(kernels)])])


def program_columns(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Without those that would be empty."""
    whole = sum(row.total for row in rows)
    columns = {
        "total": ["unusable" if row.launch.unusable else duration(row.total) for row in rows],
        "range": [f"{wide_range(each, '-', each.count)} {_tag(each)}".strip() for each in _launches(rows)],
        "measured": [duration(row.measured) if row.measured else "" for row in rows],
        "share": ["" if row.launch.unusable else percent(row.total / whole) for row in rows],
        "count": [f"{row.launch.count:,}" for row in rows],
        "each": ["" if each.unusable else duration(each.microseconds) for each in _launches(rows)],
        "bound by": [_limit(row.launch) for row in rows],
    }
    return {header: cells for header, cells in columns.items() if any(cells)}


def _launches(rows: Sequence[Row]) -> list[LaunchEstimate]:
    return [row.launch for row in rows]


def _tag(launch: LaunchEstimate) -> str:
    """One word for the input that would narrow its range."""
    if not (launch.is_uncertain and launch.narrowed_by):
        return ""
    return "contents" if launch.needs_contents else launch.narrowed_by.split()[-1].strip("`")


def _limit(launch: LaunchEstimate) -> str:
    if launch.unusable:
        return ""
    share = launch.bottleneck_share
    return bottleneck_name(launch) + ("" if share is None else f" {share:.0%}")


def program_time(rows: Sequence[Row]) -> str:
    usable = [row for row in rows if not row.launch.unusable]
    if not usable:
        return "unknown: no launch has a usable figure"
    launches = sum(row.launch.count for row in usable)
    total = f"{sum_in_words(_launches(usable))} in {launches:,} launch{'es' * (launches != 1)}"
    if all(row.measured for row in usable):
        measured = sum(row.measured or 0 for row in usable)
        off = sum(row.total for row in usable) / measured - 1
        total += f" (measured: {duration(measured)}, off by {off:+.1%})"
    return total


def left_out(rows: Sequence[Row], errors: Sequence[Problem]) -> list[str]:
    """What a sum of the rows lacks."""
    named = zip(labels([row.kernel for row in rows]), _launches(rows), strict=True)
    causes = [f"{shorten(name, 80)}: {each.unusable}" for name, each in named if each.unusable]
    return missing_from_sum([*causes, *map(without_figure, errors)])


def without_figure(error: Problem) -> str:
    cause = shorten(error.message.removeprefix(f"{error.input}: ").partition("\n")[0], 300)
    return f"{short_name(error.kernel, 80) if error.kernel else error.input}, which gave no figure: {cause}"


def missing_from_sum(causes: Sequence[str]) -> list[str]:
    lines = [f"The sum leaves out {each.rstrip('.')}." for each in causes[:_MOST_NAMED]]
    return lines + [f"It leaves out {len(causes) - _MOST_NAMED} more."] * (len(causes) > _MOST_NAMED)


def program_key(rows: Sequence[Row]) -> list[str]:
    usable = [each for each in _launches(rows) if not each.unusable]
    if not usable:
        return []
    clocks = sorted({each.clock_mhz for each in usable})
    clock = f"{clocks[0]} to {clocks[-1]}" if len(clocks) > 1 else str(clocks[0])
    caches = " or ".join(sorted({each.caches for each in usable}))
    tags = {_tag(each): narrowing(each) for each in usable if _tag(each)}
    return [
        *(f'A range marked "{tag}" is {text}.' for tag, text in tags.items()),
        f"The launches run one after the other, with {caches} caches and at an assumed {clock} MHz.",
        "The figure beside a limit says how much of it is used.",
    ]
