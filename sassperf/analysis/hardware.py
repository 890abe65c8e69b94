"""Chooses the GPU for a kernel, and the code in a file for a GPU."""

from functools import lru_cache
from pathlib import Path

from sassperf.errors import UsageError
from sassperf.isa.launch import Device
from sassperf.machine.catalog import architectures, device_gpu, load_gpu
from sassperf.machine.model import Gpu
from sassperf.machine.names import parse_arch
from sassperf.options import Options

_ALL_ARCHS = [f"sm_{number}" for number in range(199, 69, -1)]


def choose_gpu(arch: str | None, options: Options, device: Device | None = None) -> Gpu:
    """The GPU for code that names `arch`, or names none. Raises UsageError if there is no such GPU.

    `device` is that of a profile or a recording. A GPU or a table that the user names outranks it.
    """
    if device and options.gpu is None and options.tables is None:
        gpu = device_gpu(device) if device.sms else _load(device.name, None, None, None)
        if arch is None or device.sms or gpu.can_run(arch):
            return gpu
        raise UsageError(f"gpu: the launch is for {gpu.name}, which cannot run {arch} code; give --gpu")
    arch = arch or options.arch
    if arch is None and options.gpu is None and options.tables is None:
        raise UsageError("the text does not name its architecture; give --arch or --gpu")
    tables = options.tables and Path(options.tables)
    edited = tables.stat().st_mtime_ns if tables and tables.is_file() else None
    return _load(options.gpu, arch, options.tables, edited)


@lru_cache(maxsize=64)
def _load(name: str | None, arch: str | None, tables: str | None, _edited: int | None) -> Gpu:
    """The time of the last edit is part of the key, so that a long-lived process sees a table change."""
    return load_gpu(name, arch, tables)


def wanted_archs(options: Options) -> tuple[str, ...]:
    """The code to take from a file, best first; empty for all. Raises UsageError for unknown names."""
    if options.arch is None and options.gpu is None and options.tables is None:
        return ()
    gpu = choose_gpu(None, options)
    if options.arch is not None:
        return (str(parse_arch(options.arch)),)
    newest = parse_arch(architectures()[-1])
    runnable = [arch for arch in _ALL_ARCHS if arch != gpu.arch and gpu.can_run(arch)]
    stood_in_for = [arch for arch in _ALL_ARCHS if parse_arch(arch) > newest]
    return (gpu.arch, *runnable, *stood_in_for)
