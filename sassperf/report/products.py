"""The same kernels on several GPUs, side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sassperf.estimates import KernelEstimate, Report
from sassperf.report.limits import bottleneck_name
from sassperf.report.names import distinct_names
from sassperf.report.programs import missing_from_sum, without_figure
from sassperf.report.ranges import narrowing, sum_in_words, wide_range
from sassperf.report.rows import cycles_of, footnotes, named_table
from sassperf.report.text import duration, wrap
from sassperf.words import bare_name

_NAME_WIDTH = 60
_MOST_WITH_LIMITS = 3
_Row = Mapping[str, KernelEstimate]
"""One kernel or launch, by product."""


def side_by_side(reports: Mapping[str, Report]) -> str:
    """Launches by their total time, the longest first; other kernels by their hottest loop."""
    rows = sorted(_rows(reports), key=lambda row: -max(map(_total, row.values())))
    if not rows:
        return ""
    columns: list[tuple[str, Sequence[str]]] = []
    for product in reports:
        columns.append((product, [_figure(row[product]) if product in row else "-" for row in rows]))
        if len(reports) <= _MOST_WITH_LIMITS:
            columns.append(("", [_limit(row[product]) if product in row else "" for row in rows]))
    kernels = [next(iter(row.values())) for row in rows]
    listing = named_table(columns, "".join("r" if header else "l" for header, _ in columns), kernels)
    notes = [*_key(rows), *_totals(rows, list(reports)), *_missing(rows, kernels, reports)]
    errors = dict.fromkeys(error for report in reports.values() for error in report.errors)
    if _totals(rows, list(reports)):
        notes += missing_from_sum(list(map(without_figure, errors)))
    everything = [kernel for report in reports.values() for kernel in report.kernels]
    return "\n".join([listing, "", *(wrap(note, rest="  ") for note in notes), footnotes(everything)])


def _rows(reports: Mapping[str, Report]) -> list[_Row]:
    rows: dict[object, dict[str, KernelEstimate]] = {}
    for product, report in reports.items():
        seen: Counter[object] = Counter()
        for kernel in report.kernels:
            launch = kernel.launch and (kernel.launch.name, kernel.launch.grid, kernel.block)
            key = (kernel.input, kernel.name, launch)
            seen[key] += 1
            rows.setdefault((key, seen[key]), {})[product] = kernel
    return list(rows.values())


def _is_unusable(kernel: KernelEstimate) -> bool:
    return bool(kernel.launch and kernel.launch.unusable)


def _total(kernel: KernelEstimate) -> float:
    return kernel.launch.count * kernel.launch.microseconds if kernel.launch else 0


def _figure(kernel: KernelEstimate) -> str:
    if not (launch := kernel.launch):
        return f"{cycles_of(kernel):.1f}"
    if launch.unusable:
        return "unusable"
    return duration(_total(kernel)) + f" ({wide_range(launch, '-', launch.count)})" * launch.is_uncertain


def _limit(kernel: KernelEstimate) -> str:
    if _is_unusable(kernel):
        return ""
    part = kernel.launch or next(iter(kernel.loops), None)
    return bottleneck_name(part) if part else "no loop"


def _key(rows: Sequence[_Row]) -> list[str]:
    launched = {kernel.launch is not None for row in rows for kernel in row.values()}
    meanings = {
        True: "A time is that of a launch, multiplied by how often the program made it.",
        False: "A bare number is the cycles per iteration of the hottest loop on one SM, with that GPU's own"
        " number of warps. To compare times, give a launch.",
    }
    ranges = {
        f"A range on {product} is {text}.": None
        for row in rows
        for product, kernel in row.items()
        if kernel.launch and (text := narrowing(kernel.launch))
    }
    return [*(text for kind, text in meanings.items() if kind in launched), *ranges]


def _totals(rows: Sequence[_Row], products: Sequence[str]) -> list[str]:
    """Sums are only comparable over the launches that every product has."""
    launches = [row for row in rows if next(iter(row.values())).launch]
    able = [product for product in products if any(product in row for row in launches)]
    common = [row for row in launches if len(row) == len(able) and not any(map(_is_unusable, row.values()))]
    if len(common) < 2:
        return []
    sums = (
        f"{sum_in_words([launch for row in common if (launch := row[product].launch)])} on {product}"
        for product in able
    )
    scope = "In all" if len(common) == len(launches) else f"The {len(common)} rows that these GPUs share"
    return [f"{scope}: {', '.join(sums)}."]


def _missing(
    rows: Sequence[_Row], kernels: Sequence[KernelEstimate], reports: Mapping[str, Report]
) -> list[str]:
    names = distinct_names([bare_name(kernel.name) for kernel in kernels], _NAME_WIDTH)
    notes = []
    for product, report in reports.items():
        lacking = dict.fromkeys(name for name, row in zip(names, rows, strict=True) if product not in row)
        if lacking:
            cause = "No code, or an error (see below)," if report.errors else "No code"
            notes.append(f"{cause} for {product}: {'; '.join(lacking)}")
        for name, row in zip(names, rows, strict=True):
            if product in row and (launch := row[product].launch) and launch.unusable:
                notes.append(f"No usable time for {name} on {product}: {launch.unusable}")
    return notes
