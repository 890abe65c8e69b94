"""Accesses whose lanes lie side by side, but start inside a line and so reach into one more."""

from collections.abc import Iterator
from math import ceil

from sassperf.core import _native
from sassperf.core.banks import LINE_BYTES, SECTOR_BYTES
from sassperf.core.profile import Change
from sassperf.isa.properties import bytes_per_lane
from sassperf.lint.faults import Edited, Fault, census
from sassperf.lint.regions import OutsideRegion
from sassperf.words import count

_STRADDLING = 0.4
"""Of an instruction's runs."""
_WORTH_PADDING = 0.05


def find(region: OutsideRegion) -> Iterator[Fault]:
    accesses = {at: each for at, each in region.whole.totals.items() if each.addressed and each.known}
    starts = {each.address for each in accesses.values()}
    straddling = [
        instruction
        for instruction in region.by_address(accesses)
        if (own := accesses[instruction.address]).stride == bytes_per_lane(instruction.operation)
        # A stencil's neighbours cannot all be aligned.
        if _straddles(own) and not any(0 < abs(own.address - start) < SECTOR_BYTES for start in starts)
    ]
    if not straddling:
        return
    worst = max(straddling, key=lambda each: accesses[each.address].lines)
    own = accesses[worst.address]
    sectors, lines, used = (each / own.tally.executions for each in (own.sectors, own.lines, own.used_bytes))
    yield Fault(
        straddling,
        f"A warp's {count(used)} bytes straddle {count(sectors)} sectors in {count(lines)} lines"
        f" ({census(straddling)})",
        f"Start each array and each row at a multiple of {LINE_BYTES} bytes: pad the header or the pitch"
        " (cudaMallocPitch)",
        Edited(Change(aligned=frozenset(each.address for each in straddling))),
        worst=worst,
        least_gain=_WORTH_PADDING,
        doubt=region.shape_doubt,
    )


def _straddles(totals: _native.Totals) -> bool:
    runs = totals.tally.executions
    needed = ceil(round(totals.used_bytes / runs) / LINE_BYTES)
    return needed + _STRADDLING <= totals.lines / runs <= needed + 1.001
