"""Asynchronous products, and what runs beside them."""

from collections.abc import Iterator, Sequence

from corpus.rules.experiments.forms import FORMS, ffmas
from corpus.rules.loops import Experiment, Line, line, yielding

_PRODUCTS = {
    "n64": "HGMMA.64x64x16.F32.BF16 R24, gdesc[UR8], R24",
    "n128": "HGMMA.64x128x16.F32 R24, gdesc[UR8], R24",
    "n64 A in registers": "HGMMA.64x64x16.F32.BF16 R24, R96, gdesc[UR8], R24",
}
_PAST_ACCUMULATORS = 112


def _wait(pending: int) -> Line:
    return line(f"WARPGROUP.DEPBAR.LE gsb0, {pending:#x}", 2)


def _batch(product: str, count: int) -> list[Line]:
    text = _PRODUCTS[product]
    return [yielding("WARPGROUP.ARRIVE", 6), *[line(text, 2)] * (count - 1), line(f"{text}, gsb0", 3)]


def _beside(product: str, name: str, work: Sequence[Line]) -> Experiment:
    return Experiment(f"{product} with {name}", [*_batch(product, 4), *work, _wait(0)], (4, 8))


def wgmma_latency() -> Iterator[Experiment]:
    """A wait ends a fixed time after the last product's arithmetic. With one batch pending that is hidden."""
    for product in _PRODUCTS:
        for count in (1, 4):
            yield Experiment(f"{count} {product}", [*_batch(product, count), _wait(0)])
        yield Experiment(f"4 {product} pending", [*_batch(product, 4), _wait(1)], drain=[_wait(0)])


def wgmma_ports() -> Iterator[Experiment]:
    """A running product takes a share of both register ports and of the result bus."""
    for product in ("n128", "n64 A in registers"):
        for pattern in ("zzz", "eoz", "eez"):
            yield _beside(product, pattern, ffmas(pattern, 256, _PAST_ACCUMULATORS))


def wgmma_banks() -> Iterator[Experiment]:
    """A running product takes its operands' wavefronts from the banks that loads need."""
    for product in ("n128", "n64 A in registers"):
        for form in ("LDS", "LDS.128"):
            yield _beside(product, form, [line(FORMS[form].format(f"R{_PAST_ACCUMULATORS}"))] * 32)


RULES = (wgmma_latency, wgmma_ports, wgmma_banks)
