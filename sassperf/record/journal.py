"""What one process has recorded: its events, and the code and counts in its folder (injection/journal.h)."""

import gzip
import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sassperf.isa.launch import Device
from sassperf.machine.products import product_named
from sassperf.readers.elf import Elf
from sassperf.record.events import KernelEvent, LaunchEvent
from sassperf.words import short_name


class Cubin:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def file(self) -> str:
        """Its name in a recording follows from its content, so that processes share it."""
        return f"cubins/{hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]}.cubin"

    @cached_property
    def packed(self) -> bytes:
        return gzip.compress(self.path.read_bytes(), compresslevel=3, mtime=0)

    def holds(self, kernel: str) -> bool:
        return f".text.{kernel}" in self._sections

    def code(self, kernel: str) -> bytes:
        elf = Elf(self.path.read_bytes())
        return elf.content(elf.by_name[f".text.{kernel}"])

    @cached_property
    def _sections(self) -> frozenset[str]:
        try:
            return frozenset(Elf(self.path.read_bytes()).by_name)
        except (ValueError, OSError):
            return frozenset()  # Its kernels are then named as missing.


class RecordedKernel(NamedTuple):
    name: str
    cubin: Cubin
    device: Device | None


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problems: list[str] = []
        self.named: dict[int, KernelEvent] = {}
        self.kernels: dict[int, RecordedKernel | None] = {}
        self.launches: dict[int, LaunchEvent] = {}
        """By their counters."""
        self._cubins: dict[int, Cubin] = {}

    def counted(self) -> Iterator[tuple[LaunchEvent, int]]:
        """Each with how often it ran, in the order of their first runs."""
        counts = memoryview((self.folder / "counts").read_bytes() if self.launches else b"").cast("Q")
        return ((launch, counts[counter]) for counter, launch in self.launches.items() if counts[counter])

    def name_of(self, number: int) -> str:
        return self.named[number].name

    def kernel(self, number: int) -> RecordedKernel | None:
        """None if its code is missing."""
        if number not in self.kernels:
            event = self.named[number]
            cubin = self._search(event)
            self.kernels[number] = RecordedKernel(event.name, cubin, _device(event)) if cubin else None
        return self.kernels[number]

    def _search(self, kernel: KernelEvent) -> Cubin | None:
        name = short_name(kernel.name, 100)
        for group in kernel.origins:
            cubins = (self._cubins.setdefault(each, Cubin(self.folder / f"{each}.cubin")) for each in group)
            holders = [each for each in cubins if each.holds(kernel.name)]
            if len(holders) > 1 and len({cubin.code(kernel.name) for cubin in holders}) > 1:
                self.problems.append(f"{len(holders)} modules have a kernel {name}; the newest was taken")
            if holders:
                return holders[0]
        self.problems.append(f"CUPTI showed no code for {name}, so its launches are left out")
        return None


def _device(kernel: KernelEvent) -> Device | None:
    """A listed product goes by its name. A part of one, or a GPU that no table lists, is described."""
    if not kernel.gpu:
        return None
    major, minor, sms, kilohertz, l2_bytes, memory_kilohertz, bus_bits, integrated = kernel.attributes
    arch, product = f"sm_{major}{minor}", product_named(kernel.gpu)
    if product and (product.arch, product.sms) == (arch, sms):
        return Device(product.name)
    # Two transfers a cycle. A GPU that shares the CPU's memory does not report that memory's clock.
    bandwidth = 0 if integrated else round(2 * memory_kilohertz * bus_bits / 8e6, 1)
    return Device(kernel.gpu, arch, sms, max(1, round(kilohertz / 1000)), l2_bytes, bandwidth)
