"""What a result's metrics say of the device, of the launch and of the work that was done.

Only `_measured` reads times and throughputs, and what it gives is only ever shown.
"""

from collections.abc import Mapping
from dataclasses import replace

from sassperf.isa.kernel import Resources
from sassperf.isa.launch import Counted, Counts, Device, Launch
from sassperf.readers.profiles.container import Result

_ATTRIBUTE = "device__attribute_"
_LOADS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld"
_OF_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
# Nsight Compute has renamed these twice. The newest name comes first.
_WAVEFRONTS = ("memory_l1_wavefronts_shared", "memory_l1_sectors_shared", "memory_shared_transactions")
_LINES = ("memory_l1_tag_requests_global", "memory_l1_sectors_global", "memory_l1_transactions_global")
_SECTORS = ("memory_l2_theoretical_sectors_", "memory_l2_sectors_", "memory_l2_transactions_")
_TOTALS = {
    "instructions": ("smsp__inst_executed.sum", "sm__inst_executed.sum", "inst_executed"),
    "l2_sectors": ("lts__t_sectors_srcunit_tex.sum",),
    "dram_read_bytes": ("dram__bytes_read.sum",),
    "dram_write_bytes": ("dram__bytes_write.sum",),
}
_MEASURED: Mapping[str, tuple[tuple[str, ...], float]] = {
    # Each figure's metrics, and what to divide them by.
    "cycles": (("gpc__cycles_elapsed.max", "sm__cycles_elapsed.max"), 1),
    "microseconds": (("gpu__time_duration.sum",), 1000),
    **{name: (metrics, 1) for name, metrics in _TOTALS.items()},
    "tensor_pipe_occupancy": (
        (f"sm__pipe_tensor_cycles_active{_OF_ELAPSED}", f"sm__pipe_tensor_cycles_active_v2{_OF_ELAPSED}"),
        100,
    ),
    "waves": (("launch__waves_per_multiprocessor",), 1),
    "active_cycles": (("sm__cycles_active.avg",), 1),
    "resident_warps": (("sm__warps_active.avg.per_cycle_active",), 1),
}
_LARGEST = 2**31

Functions = Mapping[int, range]
"""By the device address at which it starts, each function's addresses in the kernel that sassperf reads."""


def launch_of(result: Result, name: str, functions: Functions) -> Launch:
    x, y, z = (result.whole(f"launch__cluster_dim_{axis}") or 1 for axis in "xyz")
    return Launch(
        grid=result.grid,
        block=result.block,
        cluster=(x, y, z),
        dynamic_shared=result.whole("launch__shared_mem_per_block_dynamic") or 0,
        name=name,
        counts=_counts(result, functions),
        measured=_measured(result),
        device=_device(result),
    )


def launched_resources(result: Result, own: Resources) -> Resources:
    """Where code is linked as it loads, only the driver knows what the kernel's callees add."""
    registers = result.whole("launch__registers_per_thread") or own.registers
    shared = result.whole("launch__shared_mem_per_block_static")
    shared = own.static_shared if shared is None else shared
    # The launch has run, so its block was allowed, even in a shape other than the one compiled for.
    # The profiler's grid counts blocks.
    return replace(own, registers=registers, static_shared=shared, required_block=None, grid_of_clusters=None)


def _device(result: Result) -> Device | None:
    def attribute(name: str) -> int:
        value = result.whole(_ATTRIBUTE + name) or 0
        return value if value < _LARGEST else 0

    # The profiler holds the clocks below their highest, which is all that the attributes give.
    hertz = result.number("gpc__cycles_elapsed.avg.per_second", "sm__cycles_elapsed.avg.per_second")
    clock_mhz = round((hertz or attribute("clock_rate") * 1e3) / 1e6)
    memory_hertz = (
        result.number("dram__cycles_elapsed.avg.per_second") or attribute("memory_clock_rate") * 1e3
    )
    # Two transfers a cycle. A GPU that shares the CPU's memory does not report that memory's clock.
    bandwidth = (
        0 if attribute("integrated") else 2 * memory_hertz * attribute("global_memory_bus_width") / 8e9
    )
    sms = result.whole("launch__sm_count") or attribute("multiprocessor_count")
    major = attribute("compute_capability_major")
    if not (major and 0 < sms < 2**16 and 0 < clock_mhz < 2**16):
        return None
    return Device(
        name=result.text(_ATTRIBUTE + "display_name") or "unnamed GPU",
        arch=f"sm_{major}{attribute('compute_capability_minor')}",
        sms=sms,
        clock_mhz=clock_mhz,
        l2_bytes=attribute("l2_cache_size"),
        dram_gb_per_s=round(bandwidth, 1),
    )


def _counts(result: Result, functions: Functions) -> Counts | None:
    loads, hits = result.number(f"{_LOADS}.sum"), result.number(f"{_LOADS}_lookup_hit.sum")
    counts = Counts(
        by_address=_by_address(result, functions),
        instructions=result.whole(*_TOTALS["instructions"]),
        # The two are counted in different passes, so hits can exceed loads.
        l1_hit_rate=None if loads is None or hits is None else min(hits / (loads or 1), 1.0),
        l2_sectors=result.whole(*_TOTALS["l2_sectors"]),
        dram_read_bytes=result.whole(*_TOTALS["dram_read_bytes"]),
        dram_write_bytes=result.whole(*_TOTALS["dram_write_bytes"]),
    )
    return None if counts == Counts() else counts


def _by_address(result: Result, functions: Functions) -> dict[int, Counted]:
    executions = result.instances("inst_executed")
    if not executions:
        return {}
    lanes = result.instances("thread_inst_executed_true")
    wavefronts, lines = result.instances(*_WAVEFRONTS), result.instances(*_LINES)
    of_global, of_local = (
        result.instances(*(name + space for name in _SECTORS)) for space in ("global", "local")
    )
    return {
        address: Counted(
            executions.get(at, 0),
            lanes.get(at, 0) if lanes else None,
            wavefronts.get(at) or None,
            of_global.get(at, 0) + of_local.get(at, 0) or None,
            lines.get(at) or None,
        )
        for start, addresses in functions.items()
        for address in addresses
        for at in [start + address - addresses.start]
    }


def _measured(result: Result) -> dict[str, float]:
    found = ((name, result.number(*metrics), unit) for name, (metrics, unit) in _MEASURED.items())
    return {
        name: round(value if unit == 1 else value / unit, 4)
        for name, value, unit in found
        if value is not None
    }
