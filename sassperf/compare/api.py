"""`sassperf diff` and `sassperf check` as functions. Like `estimate`, they read no configuration file."""

import os
from collections.abc import Iterable
from pathlib import Path

from sassperf.api import Source, as_inputs
from sassperf.compare.results import Comparison
from sassperf.compare.settings import DEFAULT_THRESHOLD, Budget, CheckSettings
from sassperf.errors import SassperfError, UsageError
from sassperf.options import Options


def diff(
    old: Source | Iterable[Source],
    new: Source | Iterable[Source],
    options: Options | None = None,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    jobs: int = 1,
) -> Comparison:
    """Judges each kernel of `new` against its counterpart in `old`. `threshold` is a share: 0.05 is 5%.

    Raises SassperfError if the options are bad or nothing could be compared.
    """
    from sassperf.compare.checking import diff_inputs
    from sassperf.compare.summaries.kernels import Running

    settings = CheckSettings((Budget(threshold=threshold),))
    return _raising(
        diff_inputs(as_inputs(old), as_inputs(new), options or Options(), settings, Running(jobs))
    )


def check(
    sources: Source | Iterable[Source],
    baseline: str | os.PathLike[str] | None = None,
    options: Options | None = None,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    budgets: Iterable[Budget] = (),
    update: bool = False,
    jobs: int = 1,
) -> Comparison:
    """Holds `sources` against a baseline, against budgets, or both. See the result's `passed`.

    A baseline has its own options; `options` may repeat them, narrow `kernel` and give compiler flags.
    `update` accepts the changes, or makes the baseline if there is none.
    Raises SassperfError if the options or the baseline are bad, or nothing could be checked.
    """
    from sassperf.compare.baseline.options import changed_options
    from sassperf.compare.checking import Request, check_baseline, check_budgets
    from sassperf.compare.summaries.kernels import Running

    inputs, chosen = as_inputs(sources), options or Options()
    settings = CheckSettings((Budget(threshold=threshold), *budgets))
    if baseline is None:
        if update:
            raise UsageError("there is no baseline to update")
        return _raising(check_budgets(inputs, chosen, settings, Running(jobs)))
    request = Request(changed_options(chosen), Options, settings, Running(jobs))
    return _raising(check_baseline(inputs, Path(baseline), request, update))


def _raising(comparison: Comparison) -> Comparison:
    if comparison.errors and not comparison.kernels:
        raise SassperfError("\n".join(problem.message for problem in comparison.errors))
    return comparison
