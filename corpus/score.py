"""Score sassperf against the corpus: `python -m corpus.score`. Needs no GPU and no CUDA toolkit."""

import argparse
import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from tabulate import tabulate

from corpus.cases import CORPUS, SETS, read_cases
from corpus.predictions import Prediction, predict
from corpus.scores import error, score, stall_agreements, wavefront_verdicts
from sassperf.analysis.workers import available_cores

PAGE = CORPUS.parent / "docs" / "accuracy.md"
GENERATED = re.compile(r"(?<=<!-- scores -->\n).*?(?=<!-- end of scores -->)", re.DOTALL)
HEADERS = ["cases", "mean %", "median %", "90th %", "stall sum %", "no control words %", "tensor points"]


def family_table(name: str, predictions: Sequence[Prediction]) -> str:
    families = sorted({each.case.family for each in predictions})
    groups = {family: [each for each in predictions if each.case.family == family] for family in families}
    rows = [(family, *score(some)) for family, some in (groups | {"**all**": predictions}).items()]
    return tabulate(rows, [name, *HEADERS], "pipe", floatfmt=".1f", missingval="-")


def paragraphs(predictions: Sequence[Prediction]) -> Iterator[str]:
    for name in SETS:
        if some := [each for each in predictions if each.case.set == name]:
            yield family_table(name, some)
    if agreements := stall_agreements(predictions):
        share = fmean(agreements)
        yield f"{share:.1%} of stalled cycles get Nsight Compute's reason, over {len(agreements)} loops."
    if verdicts := wavefront_verdicts(predictions):
        right = f"{sum(verdicts)} of {len(verdicts)} loops"
        yield f"Shared-memory wavefronts are within 5% of the counter for {right}."


def worst_lines(predictions: Sequence[Prediction], count: int) -> Iterator[str]:
    for each in sorted(predictions, key=lambda each: -abs(error(each.cycles, each)))[:count]:
        yield f"{error(each.cycles, each):+7.1f}% {each.cycles:9.1f} for {each.case.cycles:9.1f}  {each.case}"


def write_page(predictions: Sequence[Prediction], text: str) -> None:
    from corpus.plot import plot

    PAGE.write_text(GENERATED.sub(lambda _: text + "\n", PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    plot(predictions, PAGE.with_suffix(".png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument(
        "--families", type=re.compile, default=".*", metavar="REGEX", help="matches whole names"
    )
    parser.add_argument("--kernels", type=re.compile, default="", metavar="REGEX")
    parser.add_argument(
        "--worst", type=int, default=10, metavar="N", help="list this many of the worst cases"
    )
    parser.add_argument("--stripped", action="store_true", help="also score without the control words")
    parser.add_argument("--tables", metavar="FILE", help="a table to try; it must suit every chosen case")
    parser.add_argument("--jobs", type=int, default=available_cores())
    parser.add_argument("--write", action="store_true", help="put all the scores and the plot in docs/")
    options = parser.parse_args()
    cases = [case for name in options.sets for case in read_cases(name)]
    cases = [
        case
        for case in cases
        if options.families.fullmatch(case.family) and options.kernels.search(case.kernel)
    ]
    if not cases:
        parser.error("no case matches")
    if options.write and (options.tables or len(cases) != sum(len(read_cases(name)) for name in SETS)):
        parser.error("--write scores the whole corpus with the shipped tables")
    predictions = predict(cases, options.stripped or options.write, options.jobs, options.tables)
    text = "\n\n".join(paragraphs(predictions))
    print(*worst_lines(predictions, options.worst), "", text, sep="\n")
    if options.write:
        write_page(predictions, text)


if __name__ == "__main__":
    main()
