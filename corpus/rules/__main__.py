"""Compare sassperf with hand-assembled loops, rule by rule. With --measure, first time them on an H100."""

import argparse
import re
from itertools import groupby
from statistics import fmean

from tabulate import tabulate

from corpus.rules.experiments import RULES
from corpus.rules.timings import Comparison, compare, measure, read_timings, write_timings
from sassperf.errors import SassperfError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m corpus.rules", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="just the rules whose name matches")
    parser.add_argument("--each", action="store_true", help="state each rule and list its experiments")
    parser.add_argument("--measure", action="store_true", help="build, time, and rewrite timings.csv")
    options = parser.parse_args()
    try:
        rules = [rule for rule in RULES if re.search(options.only, rule)]
        if not rules:
            parser.error(f"no rule matches '{options.only}'; there are {', '.join(RULES)}")
        if options.measure:
            _measure_again(rules)
    except (re.error, SassperfError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    comparisons = {rule: compare(rule) for rule in rules}
    if options.each:
        for rule, some in comparisons.items():
            print(f"{rule}: {RULES[rule].__doc__}\n\n{_experiments_table(some)}\n")
    print(_rules_table(comparisons))


def _measure_again(rules: list[str]) -> None:
    """A rule's timings are replaced once the next rule has begun, so a kernel that fails loses little."""
    kept = [timing for timing in read_timings() if timing.rule in RULES]
    for rule, timings in groupby(measure(rules), key=lambda timing: timing.rule):
        kept = [timing for timing in kept if timing.rule != rule] + list(timings)
        write_timings(kept)


def _experiments_table(comparisons: list[Comparison]) -> str:
    rows = [
        (each.timing.experiment, each.timing.warps, each.timing.cycles, each.predicted, each.error)
        for each in comparisons
    ]
    headers = ("experiment", "warps", "measured", "predicted", "error")
    return tabulate(rows, headers, floatfmt=("", "", ".1f", ".1f", "+.1%"))


def _rules_table(comparisons: dict[str, list[Comparison]]) -> str:
    rows = []
    for rule, some in comparisons.items():
        errors = [abs(each.error) for each in some]
        rows.append((rule, len(some), fmean(errors), max(errors)) if some else (rule, 0, None, None))
    return tabulate(rows, ("rule", "timings", "mean error", "worst"), floatfmt=".1%")


if __name__ == "__main__":
    main()
