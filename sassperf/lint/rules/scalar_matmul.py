"""A matrix product of 16-bit floats on the FMA pipes, which the tensor cores do many times as fast."""

import re
from collections.abc import Iterator

from sassperf.core.profile import Change
from sassperf.isa.effects import scalar_work_of
from sassperf.lint.faults import Edited, Fault, census
from sassperf.lint.regions import LoopRegion

_WIDENS = re.compile(r"HADD2\.F32 |IMAD\.U32 .*0x10000,|SHF\.L\.U32 .*0x10,|PRMT .*0x(1044|5410|7610|7732)")
_LEAST_PRODUCTS = 0.15
"""Of the loop's instructions."""
_LEAST_REUSE = 32
"""The launch's operations for each different byte."""
_KEPT = 0.25


def find(region: LoopRegion) -> Iterator[Fault]:
    if region.whole is None or any(step.matrix for step in region.steps):
        return
    roofline, distinct = region.whole.estimate.roofline, region.whole.run.survey.distinct_bytes
    if not (roofline and distinct) or roofline.flops < _LEAST_REUSE * sum(distinct):
        return
    products = [n for n in region.positions("FFMA", "HFMA2") if _has_16_bit_factors(region, n)]
    if len(products) < _LEAST_PRODUCTS * len(region.iteration):
        return
    yield Fault(
        region.at(products),
        f"A matrix product of 16-bit floats runs on the FMA pipes ({census(region.at(products))})",
        "Use the tensor cores: cuBLAS, CUTLASS, tl.dot, or wmma and mma.sync",
        Edited(Change(kept={each.address: _KEPT for each in region.instructions}), same_traffic=True),
    )


def _has_16_bit_factors(region: LoopRegion, product: int) -> bool:
    work, makers = scalar_work_of(region.operation(product)), set(region.producers(product))
    if work and work.type in ("f16", "bf16"):
        return (
            sum(bool(region.iteration[n].access) or region.operation(n).opcode == "PRMT" for n in makers) >= 2
        )
    return sum(bool(_WIDENS.search(region.operation(n).text)) for n in makers) >= 2
