"""Times unrolled.cu on this machine's GPU, and prints measured.csv. Its argument is the folder of cubins."""

import ctypes
import struct
import sys
from pathlib import Path

from sassperf.calibrate.driver import Device, Shape
from sassperf.calibrate.stopwatch import Run, Stopwatch

KERNELS = ("dot", "xorshift", "maximum", "horner", "tiles")


def main():
    device = Device()
    stopwatch = Stopwatch(device)
    buffers = [ctypes.c_uint64(device.allocate(1 << 20, struct.pack("<f", 0.75))) for _ in range(2)]
    print("kernel,unroll,warps,cycles_per_element,low,high")
    for unroll in (1, 4, 8):
        module = device.load(Path(sys.argv[1], f"unrolled{unroll}.cubin").read_bytes())
        for kernel in KERNELS:
            for warps in (4, 8):
                reading = stopwatch.time(Run(device.function(module, kernel), Shape(32 * warps), buffers))
                print(kernel, unroll, warps, reading.cycles, reading.low, reading.high, sep=",")


if __name__ == "__main__":
    main()
