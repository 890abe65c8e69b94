"""What the report of a launch leads with: its time, its limit, where the time goes and what it moves."""

from pathlib import PurePath
from typing import NamedTuple

from sassperf.estimates import KernelEstimate, LaunchEstimate, LoopEstimate, Traffic
from sassperf.report.limits import has_matrix_work, launch_limit, limit_of
from sassperf.report.text import amount, bar, duration, table, wrap
from sassperf.words import percent, plural

LEVELS = {"l1": "L1", "l2": "L2", "dram": "DRAM"}
_INTEGER_TYPES = ("s16", "s8", "s4", "b1")
_SMALLEST_SHARE = 0.005
_BUSIEST = 4


class Part(NamedTuple):
    """A piece of a launch's time."""

    label: str
    microseconds: float
    share: float
    """Of the whole launch, overhead included."""
    loop: LoopEstimate | None = None


def launch_summary(kernel: KernelEstimate, launch: LaunchEstimate, every_loop: bool = False) -> str:
    if launch.unusable:
        return wrap(launch_headline(launch), rest="  ")
    facts = [wrap(text, f"  {label:12}") for label, text in launch_facts(launch).items()]
    parts = [
        "\n".join([wrap(launch_headline(launch), rest="  "), *facts]),
        _time_table(time_parts(kernel, launch, every_loop)),
        _traffic_table(launch.traffic),
        table(measured_rows(launch), ("Against the profile", "estimate", "measured", "off by"), "lrrr", 2)
        if launch.measured
        else "",
    ]
    return "\n\n".join(filter(None, parts))


def launch_headline(launch: LaunchEstimate) -> str:
    if launch.unusable:
        return f"No usable time: {launch.unusable}"
    return f"Time {duration(launch.microseconds)}, bound by {launch_limit(launch)}"


def launch_facts(launch: LaunchEstimate) -> dict[str, str]:
    clock = f"{launch.cycles:,} cycles at an assumed {launch.clock_mhz} MHz, with {launch.caches} caches"
    facts = {"Clock": clock}
    if launch.count > 1:
        facts["In all"] = f"{duration(launch.count * launch.microseconds)} in {launch.count:,} launches"
    if launch.cycles_range:
        low, high = (duration(each / launch.clock_mhz) for each in launch.cycles_range)
        facts["Range"] = f"{low} to {high}, by whether the loaded indices are in order; --indices says which"
    loads = sorted(launch.loads.items(), key=lambda each: -each[1])
    busy = [
        f"{name} {share:.0%}"
        for name, share in loads
        if share >= 0.01 and (name != "tensor" or has_matrix_work(launch))
    ]
    if busy:
        facts["Busiest"] = ", ".join(busy[:_BUSIEST])
    if roofline := _roofline(launch):
        facts["Roofline"] = roofline
    return facts


def rate_unit(mac_type: str) -> str:
    return "TOPS" if mac_type.split()[-1] in _INTEGER_TYPES else "TFLOPS"


def _roofline(launch: LaunchEstimate) -> str | None:
    line = launch.roofline
    if line is None or not line.flops:
        return None
    achieved = _figure(line.tflops) if line.tflops else "under 0.001"
    rate = f"{achieved} of {_figure(line.peak_tflops)} {rate_unit(line.kind)} ({line.kind})"
    if line.flops_per_byte is None:
        return f"{rate}, with no DRAM traffic"
    side = "above" if line.flops_per_byte >= line.ridge else "below"
    return (
        f"{rate} at {_figure(line.flops_per_byte)} per DRAM byte, {side} the ridge of {_figure(line.ridge)}"
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def time_parts(kernel: KernelEstimate, launch: LaunchEstimate, every_loop: bool = False) -> list[Part]:
    """The loops, the code outside them and the overhead. Together they are the whole launch."""
    overhead = launch.overhead_cycles / launch.cycles

    def part(label: str, share: float, loop: LoopEstimate | None = None) -> Part:
        return Part(label, share * launch.microseconds, share, loop)

    shown = [each for each in kernel.loops if every_loop or (each.share or 0) >= _SMALLEST_SHARE]
    parts = [part(_loop_label(each), (each.share or 0) * (1 - overhead), each) for each in shown]
    # `--loop` leaves the other loops out of the estimate, but not out of the time.
    rest = 1 - launch.outside_loops - sum(each.share or 0 for each in shown)
    if rest >= _SMALLEST_SHARE / 10:
        parts.append(part("Other loops", rest * (1 - overhead)))
    parts.append(part("Code outside loops", launch.outside_loops * (1 - overhead)))
    return [*parts, part("Launch overhead", overhead)]


def _loop_label(loop: LoopEstimate) -> str:
    place = f" {PurePath(loop.file).name}:{loop.line}" if loop.file else ""
    return f"Loop {loop.start:#06x}-{loop.end:#06x}{place if len(place) <= 20 else ''}"


def iterations_of(loop: LoopEstimate) -> str:
    return "" if loop.trips is None else f"{loop.trips:,.1f}".removesuffix(".0")


def _time_table(parts: list[Part]) -> str:
    rows = [
        (
            part.label,
            duration(part.microseconds),
            percent(part.share),
            bar(part.share, 10),
            iterations_of(part.loop) if part.loop else "",
            limit_of(part.loop, brief=True) if part.loop else "",
        )
        for part in parts
    ]
    of_loops = ("iterations", "bound by") if any(part.loop for part in parts) else ("", "")
    return table(rows, ("Where the time goes", "time", "share", "", *of_loops), "lrrlrl", indent=2)


def traffic_row(level: Traffic) -> tuple[str, ...]:
    hits = "" if level.hit_rate is None else percent(level.hit_rate)
    name = LEVELS.get(level.level, level.level)
    return name, amount(level.bytes), f"{level.gb_per_s:,.0f}", percent(level.peak_share), hits, level.metric


def _traffic_table(traffic: tuple[Traffic, ...]) -> str:
    headers = ("Memory", "traffic", "GB/s", "of peak", "hit rate", "in Nsight Compute")
    return table(map(traffic_row, traffic), headers, "lrrrrl", indent=2) if traffic else ""


def measured_rows(launch: LaunchEstimate) -> list[tuple[str, str, str, str]]:
    """A profile's figures bear the names of the estimate's fields."""
    rows = []
    for name, measured in (launch.measured or {}).items():
        estimated = getattr(launch, name, None)
        if isinstance(estimated, int | float):
            off = f"{estimated / measured - 1:+.1%}" if measured else ""
            rows.append((name, _figure(estimated), _figure(measured), off))
        else:
            rows.append((name, "", _figure(measured), ""))
    return rows


def launch_shape(kernel: KernelEstimate, launch: LaunchEstimate) -> str:
    blocks = "1 block" if launch.grid == (1, 1, 1) else f"{sizes(launch.grid)} blocks"
    parts = [f"{blocks} of {sizes(kernel.block)} threads"]
    if launch.cluster != (1, 1, 1):
        parts.append(f"clusters of {sizes(launch.cluster)}")
    if launch.dynamic_shared:
        parts.append(f"{launch.dynamic_shared} bytes of dynamic shared memory")
    parts.append(f"room for {plural(launch.blocks_per_sm, 'block')} per SM, {launch.waves:.2f} waves")
    return f"{launch.name}: " * bool(launch.name) + ", ".join(parts)


def sizes(shape: tuple[int, int, int]) -> str:
    return "x".join(map(str, shape)).removesuffix("x1").removesuffix("x1")
