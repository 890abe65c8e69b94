"""What recording needs of the machine: Linux, a GPU with a recent driver, and CUPTI."""

import ctypes
import os
import re
import shutil
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from sassperf.errors import SassperfError

# From this CUDA version on, the driver tells the sizes of a kernel's parameters.
_OLDEST_DRIVER = 12040
_OR = "for CUDA C++, try --no-gpu"
_IN_WHEELS = ("nvidia/cu[0-9]*/lib", "nvidia/cuda_cupti/lib")
_IN_TOOLKIT = ("lib64", "extras/CUPTI/lib64", "lib", "targets/*/lib", "lib/*-linux-gnu")
_CUPTI = re.compile(r"libcupti\.so\.(\d\d)")


def built_library(name: str) -> Path:
    if sys.platform != "linux":
        raise SassperfError("recording works on Linux only; a recording can be read on any system")
    library = files("sassperf.record") / f"libsassperf_{name}.so"
    if not library.is_file():
        raise SassperfError("this copy of sassperf was not built, so it has no recorder; install it with pip")
    return Path(str(library))


def driver_version() -> int:
    """The major version of the newest CUDA that the driver runs. Raises unless there is a GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise SassperfError(
            f"recording needs an NVIDIA GPU, and no CUDA driver is installed; {_OR}"
        ) from None
    devices, version = ctypes.c_int(), ctypes.c_int()
    error = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(devices))
    if error or not devices.value:
        cause = f" (CUDA error {error})" if error else ""
        raise SassperfError(f"recording needs an NVIDIA GPU, and the CUDA driver finds none{cause}; {_OR}")
    driver.cuDriverGetVersion(ctypes.byref(version))
    major, minor = version.value // 1000, version.value % 1000 // 10
    if version.value < _OLDEST_DRIVER:
        raise SassperfError(f"recording needs a driver for CUDA 12.4 or later; this is for {major}.{minor}")
    return major


def find_cupti(program: Path, driver: int) -> list[Path]:
    """Every CUPTI that the driver can run, the best first."""
    found = {
        path.resolve(): int(version[1])
        for folder in _folders(program)
        for path in sorted(folder.glob("libcupti.so.*"))
        if (version := _CUPTI.fullmatch(path.name))
    }
    usable = sorted((path for path in found if found[path] <= driver), key=lambda path: -found[path])
    if not usable:
        newer = f"; {next(iter(found))} is too new for the driver" if found else ""
        wheel = "nvidia-cuda-cupti-cu12" if driver == 12 else "nvidia-cuda-cupti"
        raise SassperfError(
            f"recording needs NVIDIA's CUPTI{newer}: run `pip install {wheel}`, "
            "put a CUDA toolkit on PATH or in CUDA_HOME, or name the library with --cupti"
        )
    return usable


def _folders(program: Path) -> Iterator[Path]:
    # The program may live in another virtual environment than sassperf.
    sites = [*program.parent.parent.glob("lib/python*/site-packages"), *map(Path, filter(None, sys.path))]
    yield from (folder for site in sites for place in _IN_WHEELS for folder in site.glob(place))
    yield from map(Path, filter(None, os.getenv("LD_LIBRARY_PATH", "").split(os.pathsep)))
    homes = [Path(home) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX") if (home := os.getenv(name))]
    if nvcc := shutil.which("nvcc"):
        homes.append(Path(nvcc).resolve().parent.parent)
    for root in (*homes, Path("/usr/local/cuda")):
        yield from (folder for place in _IN_TOOLKIT for folder in root.glob(place))
