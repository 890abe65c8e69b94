"""The fewest cycles in which any kernel could move a launch's bytes and do its arithmetic."""

from typing import TYPE_CHECKING

from sassperf.analysis.arithmetic import count_arithmetic

if TYPE_CHECKING:
    from sassperf.analysis.launches import LaunchAnalysis


def floor_of(launch: "LaunchAnalysis") -> tuple[int, str]:
    """With the launch's overhead, and with what sets it. Each byte counts once, however often it moves."""
    survey, constants, sms = launch.run.survey, launch.run.constants, launch.gpu.chip.sms
    moved = (survey.dram_read_bytes, survey.dram_write_bytes)
    distinct = survey.distinct_bytes or moved
    each_sm = {
        "dram": sum(map(min, zip(distinct, moved, strict=True))) / constants.dram_bytes_per_cycle,
        "l2": sum(distinct) / constants.l2_bytes_per_cycle,
        "arithmetic": count_arithmetic(launch.run, launch.whole, launch.result.scale).cycles_at_peak,
    }
    name = max(each_sm, key=each_sm.__getitem__)
    return round(launch.overhead + each_sm[name] / sms), name
