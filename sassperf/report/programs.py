"""A program's launches, a row each, by the time that they take in all."""

from collections.abc import Sequence
from dataclasses import dataclass

from sassperf.estimates import KernelEstimate, LaunchEstimate
from sassperf.report.limits import bottleneck_name
from sassperf.report.rows import footnotes, given_name, labels, named_table
from sassperf.report.text import duration, wrap
from sassperf.words import percent


@dataclass(slots=True)
class _Row:
    """Launches that differ in nothing that shows, as a profile has many of."""

    kernel: KernelEstimate
    launch: LaunchEstimate
    count: int = 0
    measured: float | None = 0.0
    """The microseconds of them all."""

    @property
    def total(self) -> float:
        return self.count * self.launch.microseconds


def launch_rows(kernels: Sequence[KernelEstimate], ordered: bool = False) -> str:
    rows = _merged(kernels)
    if not ordered:
        rows.sort(key=lambda row: (not row.launch.unusable, -row.total))
    usable = [row for row in rows if not row.launch.unusable]
    whole = sum(row.total for row in usable)
    columns = {
        "total": ["unusable" if row.launch.unusable else duration(row.total) for row in rows],
        "measured": [duration(row.measured) if row.measured else "" for row in rows],
        "share": ["" if row.launch.unusable else percent(row.total / whole) for row in rows],
        "count": [f"{row.count:,}" for row in rows],
        "each": [_each(row.launch) for row in rows],
        "bound by": [_limit(row.launch) for row in rows],
    }
    if not any(columns["measured"]):
        del columns["measured"]
    align = "r" * (len(columns) - 1) + "l"
    listing = named_table(list(columns.items()), align, [row.kernel for row in rows])
    summary = _summary(usable, whole) if usable else []
    return "\n\n".join([listing, "\n".join([*summary, *_left_out(rows), footnotes(kernels)])])


def _merged(kernels: Sequence[KernelEstimate]) -> list[_Row]:
    rows: dict[object, _Row] = {}
    for kernel in kernels:
        if launch := kernel.launch:
            shape = (launch.grid, kernel.block, launch.cycles, launch.bottleneck)
            row = rows.setdefault(
                (kernel.input, kernel.name, given_name(kernel), shape), _Row(kernel, launch)
            )
            row.count += launch.count
            if row.measured is not None and launch.measured and "microseconds" in launch.measured:
                row.measured += launch.count * launch.measured["microseconds"]
            else:
                row.measured = None
    return list(rows.values())


def _each(launch: LaunchEstimate) -> str:
    return "" if launch.unusable else duration(launch.microseconds) + "*" * bool(launch.cycles_range)


def _left_out(rows: Sequence[_Row]) -> list[str]:
    named = zip(labels([row.kernel for row in rows]), rows, strict=True)
    return [
        wrap(f"The sum leaves out {name}: {row.launch.unusable}.", rest="  ")
        for name, row in named
        if row.launch.unusable
    ]


def _limit(launch: LaunchEstimate) -> str:
    if launch.unusable:
        return ""
    share = launch.bottleneck_share
    return bottleneck_name(launch) + ("" if share is None else f" {share:.0%}")


def _summary(rows: Sequence[_Row], whole: float) -> list[str]:
    launches = sum(row.count for row in rows)
    total = f"{duration(whole)} in {launches:,} launch{'es' * (launches != 1)}"
    if all(row.measured for row in rows):
        measured = sum(row.measured or 0 for row in rows)
        total += f" (measured: {duration(measured)}, off by {whole / measured - 1:+.1%})"
    clocks = sorted({row.launch.clock_mhz for row in rows})
    clock = f"{clocks[0]} to {clocks[-1]}" if len(clocks) > 1 else str(clocks[0])
    caches = " or ".join(sorted({row.launch.caches for row in rows}))
    lines = [
        f"{total}, one after the other, with {caches} caches and at an assumed {clock} MHz.",
        "The figure beside a limit says how much of it is used. --kernel and --view details show more.",
    ]
    if any(row.launch.cycles_range for row in rows):
        lines.append("* The time depends on loaded indices; --indices says whether they are in order.")
    return [wrap(line, rest="  ") for line in lines]
