"""Constant loads whose lanes ask for different addresses, each of which is a replay."""

from collections.abc import Iterator
from math import ceil

from sassperf.core.profile import Change
from sassperf.core.steps import Access
from sassperf.isa.effects import effects_of
from sassperf.isa.properties import bytes_per_lane
from sassperf.lint.faults import Edited, Fault, census
from sassperf.lint.regions import OutsideRegion
from sassperf.readers.operations import parse_operation
from sassperf.words import count

_ADDRESSES_A_WAVEFRONT = 16
"""Many more different words than this seldom lie in banks of their own."""


def find(region: OutsideRegion) -> Iterator[Fault]:
    addresses = {
        at: 1 + each.replays / each.tally.executions
        for at, each in region.whole.totals.items()
        if each.replays >= each.tally.executions / 2
    }
    if not addresses:
        return
    loads, replaced, accesses = region.by_address(addresses), {}, {}
    for load in loads:
        result = next(iter(effects_of(load.operation).writes), "RZ")
        replaced[load.address] = load._replace(operation=parse_operation(f"LDS {result}, [RZ]"))
        wavefronts = ceil(addresses[load.address] / _ADDRESSES_A_WAVEFRONT)
        accesses[load.address] = Access("shared", bytes_per_lane(load.operation), wavefronts, wavefronts)
    yield Fault(
        loads,
        f"Lanes read up to {count(max(addresses.values()))} different addresses of constant memory"
        f" ({census(loads)}), which serves one at a time",
        "Copy the table to shared memory, or keep it in global memory (const __restrict__)",
        Edited(Change(replaced, accesses)),
    )
