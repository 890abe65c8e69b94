"""Bytes that DRAM delivers several times, because L2 has lost them before their next use."""

from collections.abc import Iterator

from sassperf.core.profile import Change
from sassperf.isa.properties import semantic_of
from sassperf.lint.faults import Edited, Fault
from sassperf.lint.regions import OutsideRegion
from sassperf.words import count

_LEAST_TIMES = 1.4
_BUSY = 0.5
_LOADS = ("load", "async_copy", "tensor_load", "bulk_load")
_WORTH_REORDERING = 0.15


def find(region: OutsideRegion) -> Iterator[Fault]:
    survey, totals = region.whole.run.survey, region.whole.totals
    distinct, read = (survey.distinct_bytes or (0, 0))[0], survey.dram_read_bytes
    busy = region.whole.estimate.loads.get("dram", 0) >= _BUSY
    if not (distinct and busy) or read < _LEAST_TIMES * distinct:
        return
    loads = [
        each
        for each in region.executed
        if totals[each.address].dram_bytes and semantic_of(each.operation) in _LOADS
    ]
    # No order of the blocks keeps what is gathered at random.
    ordered = [each for each in loads if totals[each.address].known]
    own = sum(totals[each.address].dram_bytes for each in ordered)
    if 2 * own < read:
        return
    share = max(distinct / read, 1 - (read - distinct) / own)
    yield Fault(
        ordered,
        f"The same {count(distinct / 1e6)} MB come from DRAM {count(round(read / distinct, 1))} times",
        "Keep a row in registers or shared memory between passes over it, and order the blocks so that those"
        " which read the same data run together",
        Edited(Change(dram_shares={each.address: share for each in ordered})),
        worst=max(ordered, key=lambda each: totals[each.address].dram_bytes),
        least_gain=_WORTH_REORDERING,
        explained_by=("uncoalesced-access", "low-reuse"),
    )
