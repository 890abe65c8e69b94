"""Where ptxas expects what the driver puts into constant bank 0, as its output shows."""

import re
from typing import NamedTuple

from sassperf.isa.kernel import Kernel


class BankLayout(NamedTuple):
    """Offsets in bytes. None is absent or not known."""

    block: int
    """Three sizes."""
    grid: int
    """Three sizes."""
    stack: int
    parameters: int
    shared_window: int | None
    local_window: int
    parameter_pointer: int | None = None
    """The generic address of the parameters, through which tensor maps are named."""
    dynamic_shared: int | None = None
    explicit_cluster: int | None = None
    cluster: int | None = None
    """Three sizes."""
    cluster_reciprocals: int | None = None
    clusters: int | None = None
    """Three counts of clusters in the grid."""
    cluster_blocks: int | None = None
    bank_pointer: int | None = None
    """The generic address of the bank itself."""


_LAYOUTS_FROM_SM = {
    100: BankLayout(0x360, 0x370, 0x37C, 0x380, None, 0x2F8, 0x348, 0x2AC, 0x36C, 0x2A0, 0x2B0, 0x2C0, 0x2CC),
    90: BankLayout(0, 0xC, 0x28, 0x210, 0x18, 0x20, 0x198, 0x2C, 0x140, 0x144, 0x150, 0x15C, 0x188, 0xC0),
    0: BankLayout(0, 0xC, 0x28, 0x160, 0x18, 0x20, dynamic_shared=0x2C, bank_pointer=0x40),
}


def bank_layout(kernel: Kernel) -> BankLayout:
    if number := re.search(r"\d+", kernel.arch or ""):
        return next(layout for first, layout in _LAYOUTS_FROM_SM.items() if int(number[0]) >= first)
    opening = " ".join(instruction.operation.text for instruction in kernel.instructions[:4])
    layouts = _LAYOUTS_FROM_SM.values()
    return next((each for each in layouts if f"[{each.stack:#x}]" in opening), _LAYOUTS_FROM_SM[0])


def makes_generic_shared_pointers(kernel: Kernel) -> bool:
    """Whether the code reads where shared memory lies among generic addresses."""
    window = bank_layout(kernel).shared_window
    sources = ["SR_SWINHI", *(f"c[0x0][{window + offset:#x}]" for offset in (0, 4) if window is not None)]
    return any(source in each.operation.text for each in kernel.instructions for source in sources)
