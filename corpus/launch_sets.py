"""A folder of measured launches: launch files, their cubins under xz, measured.csv and loops.csv."""

import json
import lzma
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import msgspec

from corpus.cases import CORPUS, read_rows
from corpus.launch_measure import write_launches

GPU = "h100-sxm"
SPINNING = ("clusters", "contention", "phases", "waits")
"""These families wait and retry in loops, so their counts of instructions depend on timing."""
SHORTEST = 10_000
"""Launches of fewer cycles are mostly overhead, and noisy."""


class Measured(msgspec.Struct, frozen=True):
    name: str
    family: str
    sweep: str
    """Launches of one sweep do the same job."""
    cycles: int
    nanoseconds: int
    active_cycles: int
    instructions: int
    dram_read_bytes: int
    l2_sectors: int
    tensor_occupancy: float


class MeasuredLoop(msgspec.Struct, frozen=True):
    name: str
    end: int
    share: float
    iterations: int


@dataclass(frozen=True)
class LaunchSet:
    folder: Path = CORPUS / "launches"
    gpu: str = GPU

    def measured(self) -> list[Measured]:
        rows = read_rows(self.folder / ("measured.csv" if self.gpu == GPU else f"measured-{self.gpu}.csv"))
        return [row for row in msgspec.convert(rows, list[Measured], strict=False) if row.cycles >= SHORTEST]

    def loops(self) -> list[MeasuredLoop]:
        """Each launch's hottest first."""
        return msgspec.convert(read_rows(self.folder / "loops.csv"), list[MeasuredLoop], strict=False)

    def unpack(self, names: Container[str], scratch: Path) -> list[Path]:
        """Writes launch files with just these launches, and their cubins."""
        paths = []
        for path in sorted(self.folder.glob("*.json")):
            launches = [each for each in json.loads(path.read_bytes())["launches"] if each["name"] in names]
            for file in {launch["file"] for launch in launches}:
                (scratch / file).parent.mkdir(parents=True, exist_ok=True)
                (scratch / file).write_bytes(lzma.decompress((self.folder / f"{file}.xz").read_bytes()))
            if launches:
                paths.append(scratch / path.name)
                write_launches(paths[-1], launches)
        return paths
