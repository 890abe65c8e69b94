"""The experiments' cycles per iteration: measured, as timings.csv keeps them, and predicted."""

import csv
import ctypes
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from corpus.cases import read_rows
from corpus.rules.building import KERNEL, build
from corpus.rules.experiments import RULES
from corpus.rules.loops import Experiment, checksum, kernel_of
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.calibrate.driver import Device, DeviceError, Shape
from sassperf.calibrate.stopwatch import Run, Stopwatch
from sassperf.core.steps import WARP_SIZE
from sassperf.isa.kernel import Kernel
from sassperf.options import Options

TIMINGS = Path(__file__).with_name("timings.csv")
_ARCH = "sm_90"
_BUFFER_BYTES = 8 << 20


class Timing(NamedTuple):
    """The median and the extremes of nine launches."""

    rule: str
    experiment: str
    warps: int
    cycles: float
    low: float
    high: float
    code: str


class Comparison(NamedTuple):
    timing: Timing
    predicted: float

    @property
    def error(self) -> float:
        return self.predicted / self.timing.cycles - 1


def read_timings() -> list[Timing]:
    kinds = Timing.__annotations__
    return [Timing(*(kind(row[name]) for name, kind in kinds.items())) for row in read_rows(TIMINGS)]


def write_timings(timings: Iterable[Timing]) -> None:
    with TIMINGS.open("w", newline="", encoding="utf-8") as file:
        rows = sorted(timings, key=lambda timing: list(RULES).index(timing.rule))
        csv.writer(file, lineterminator="\n").writerows([Timing._fields, *rows])


def measure(rules: Sequence[str]) -> Iterator[Timing]:
    device = Device()
    if device.arch != _ARCH:
        raise DeviceError(f"the experiments are written for {_ARCH}, and {device.name} is {device.arch}")
    stopwatch = Stopwatch(device)
    arguments = [ctypes.c_uint64(device.allocate(_BUFFER_BYTES))]
    chosen = [(rule, experiment) for rule in rules for experiment in RULES[rule]()]
    cubins = build([experiment for _, experiment in chosen])
    for (rule, experiment), cubin in zip(chosen, cubins, strict=True):
        try:
            function = device.function(device.load(cubin), KERNEL)
            for warps in experiment.warps:
                reading = stopwatch.time(Run(function, Shape(WARP_SIZE * warps), arguments))
                figures = (reading.cycles, reading.low, reading.high)
                yield Timing(rule, experiment.name, warps, *figures, checksum(experiment))
        except DeviceError as error:
            raise DeviceError(f"{rule}, {experiment.name}: {error}") from error


def compare(rule: str) -> list[Comparison]:
    """Leaves out the timings of code that has since changed."""
    current = {(experiment.name, checksum(experiment)): experiment for experiment in RULES[rule]()}
    return [
        Comparison(timing, predict(current[timing.experiment, timing.code], timing.warps))
        for timing in read_timings()
        if timing.rule == rule and (timing.experiment, timing.code) in current
    ]


def predict(experiment: Experiment, warps: int) -> float:
    """What `sassperf estimate` says of the kernel; it works out the addresses as for any other."""
    kernel = Kernel(experiment.name, KERNEL, _ARCH, tuple(kernel_of(experiment)))
    options = Options(gpu="h100-sxm", warps=warps, block=(WARP_SIZE * warps, 1, 1), memory="l1")
    (loop,) = KernelAnalysis(kernel, options).loops
    return loop.timing.cycles
