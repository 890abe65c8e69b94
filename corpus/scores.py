"""How far predictions are from the measurements. Errors are in percent."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

from corpus.cases import read_counters
from corpus.predictions import Prediction
from sassperf.analysis.loops import STALL_REASONS
from sassperf.estimates import LoopEstimate


class Score(NamedTuple):
    cases: int
    mean: float
    median: float
    ninetieth: float
    stall_sum: float
    """The mean error of the baseline."""
    stripped: float | None
    """The mean error without control words."""
    tensor_points: float | None
    """The mean error of tensor-pipe occupancy, in percentage points."""


def error(cycles: float, prediction: Prediction) -> float:
    return 100 * (cycles / prediction.case.cycles - 1)


def score(predictions: Sequence[Prediction]) -> Score:
    errors = sorted(abs(error(each.cycles, each)) for each in predictions)
    stripped = [abs(error(each.stripped, each)) for each in predictions if each.stripped is not None]
    tensor = [
        100 * abs((each.loop.tensor_pipe_occupancy if each.loop else 0) - each.case.tensor_occupancy)
        for each in predictions
        if each.case.tensor_occupancy
    ]
    return Score(
        cases=len(errors),
        mean=fmean(errors),
        median=median(errors),
        ninetieth=errors[len(errors) * 9 // 10],
        stall_sum=fmean(abs(error(each.stall_sum, each)) for each in predictions),
        stripped=fmean(stripped) if stripped else None,
        tensor_points=fmean(tensor) if tensor else None,
    )


def _profiled(predictions: Iterable[Prediction]) -> Iterator[tuple[LoopEstimate | None, dict[str, str]]]:
    counters = read_counters()
    for each in predictions:
        row = counters.get((each.case.file, each.case.kernel))
        if row and each.case.warps == int(row["warps"]):
            yield each.loop, row


def stall_agreements(predictions: Iterable[Prediction]) -> list[float]:
    """For each profiled loop, the share of its stalled cycles that get Nsight Compute's reason."""
    return [
        sum(map(min, _shares(loop.stalls), _shares(row))) if loop else 0
        for loop, row in _profiled(predictions)
    ]


def _shares(stalls: Mapping[str, float | str]) -> list[float]:
    cycles = [float(stalls[reason]) for reason in STALL_REASONS]
    return [each / (sum(cycles) or 1) for each in cycles]


def wavefront_verdicts(predictions: Iterable[Prediction]) -> list[bool]:
    """For each profiled loop that uses shared memory, whether its wavefronts are within 5% of the counter."""
    pairs = [
        (loop.shared_wavefronts if loop else 0, float(row["shared_wavefronts"]))
        for loop, row in _profiled(predictions)
    ]
    return [abs(found - counted) <= max(0.05 * counted, 0.25) for found, counted in pairs if counted >= 1]
