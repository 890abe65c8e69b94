"""Times the rebuilds, and prints measured.csv: `python measure.py FOLDER`. Needs the GPU and CuPy."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import cupy

ROUNDS = 15


def argument(parameter: Any) -> Any:
    """A buffer's 16-bit words make finite numbers under 1 as halves, floats and doubles."""
    if isinstance(parameter, int):
        return cupy.int32(parameter)
    words = cupy.random.randint(0, 1 << 7, parameter["buffer"] // 2, dtype=cupy.int32)
    return (words | 0x3B00).astype(cupy.uint16)


def microseconds(kernel: Any, launch: dict[str, Any], arguments: tuple[Any, ...]) -> float:
    """Of the second of two launches, so that the caches are warm and the GPU is not waiting for it."""
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    for event in (start, end):
        kernel(tuple(launch["grid"]), tuple(launch["block"]), arguments)
        event.record()
    end.synchronize()
    return float(1000 * cupy.cuda.get_elapsed_time(start, end))


def main(folder: Path) -> None:
    modules = {path.stem: cupy.RawModule(path=str(path)) for path in sorted(folder.glob("*.cubin"))}
    print("kernel,build,registers,microseconds,low,high")
    for launch in json.loads((folder / "base.json").read_text())["launches"]:
        kernels = {build: module.get_function(launch["kernel"]) for build, module in modules.items()}
        arguments = tuple(map(argument, launch["parameters"]))
        # The builds take turns, so that a drift of the clock falls on all alike.
        rounds = [
            [microseconds(each, launch, arguments) for each in kernels.values()] for _ in range(ROUNDS + 2)
        ]
        for (build, kernel), times in zip(kernels.items(), zip(*rounds[2:], strict=True), strict=True):
            low, median, high = statistics.quantiles(times)
            print(
                f"{launch['kernel']},{build},{kernel.num_regs},{median:.1f},{low:.1f},{high:.1f}", flush=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
