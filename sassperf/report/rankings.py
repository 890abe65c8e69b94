"""Triton's configurations, the fastest first."""

from typing import TYPE_CHECKING

from sassperf.report.limits import bottleneck_name
from sassperf.report.ranges import narrowing, wide_range
from sassperf.report.rows import footnotes
from sassperf.report.text import duration, table, wrap

if TYPE_CHECKING:
    from sassperf.triton.ranking import Ranking


def ranking_text(ranking: "Ranking") -> str:
    launches = [each.timing for each in ranking]
    columns = {
        "time": [duration(each.microseconds) for each in launches],
        "range": [wide_range(each) for each in launches],
        "bound by": [bottleneck_name(each) for each in launches],
        "configuration": [each.label for each in ranking],
    }
    columns = {header: cells for header, cells in columns.items() if any(cells)}
    listing = table(zip(*columns.values(), strict=True), list(columns), "r" + "l" * (len(columns) - 1))
    notes = [f"A range is {each}." for each in dict.fromkeys(narrowing(one, "") for one in launches) if each]
    notes += filter(None, [ranking.undecided])
    notes += [f"Left out: {each}" for each in ranking.rejected]
    footer = [*(wrap(each, rest="  ") for each in notes), footnotes([each.estimate for each in ranking])]
    return "\n".join([listing, "", *footer])
