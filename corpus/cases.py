"""The measured loops, as the cases.csv files list them."""

import csv
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(__file__).parent
SETS = ("measured", "extended", "published")


@dataclass(frozen=True)
class Case:
    set: str
    family: str
    file: str
    kernel: str
    start: int
    end: int
    gpu: str
    warps: int
    memory: str
    cycles: float
    tensor_occupancy: float
    """0 where it was not measured."""
    block: int | None
    dynamic_shared: int | None

    def path(self, suffix: str) -> Path:
        return CORPUS / self.set / f"{self.file}{suffix}.gz"

    def __str__(self) -> str:
        launch = f"warps={self.warps} block={self.block or '-'} {self.memory}"
        return f"{self.family} {self.file} {self.kernel} {launch}"


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def read_cases(set: str) -> list[Case]:
    cases = [_case(set, row) for row in read_rows(CORPUS / set / "cases.csv")]
    if set != "measured":
        return cases
    # Here one warp nearly always repeats the figure for four, and would flatter the score.
    with_four = {(case.file, case.kernel) for case in cases if case.warps == 4}
    return [case for case in cases if case.warps != 1 or (case.file, case.kernel) not in with_four]


def read_counters() -> dict[tuple[str, str], dict[str, str]]:
    """Nsight Compute's counters at 8 warps, by file and kernel."""
    return {(row["file"], row["kernel"]): row for row in read_rows(CORPUS / "measured" / "counters.csv")}


def _case(set: str, row: dict[str, str]) -> Case:
    return Case(
        set,
        *(row[column] for column in ("family", "file", "kernel")),
        start=int(row["start"], 16),
        end=int(row["end"], 16),
        gpu=row["gpu"],
        warps=int(row["warps"]),
        memory=row["memory"],
        cycles=float(row["cycles"]),
        tensor_occupancy=float(row.get("tensor_occupancy") or 0),
        block=int(row["block"]) if "block" in row else None,
        dynamic_shared=int(row["dynamic_shared"]) if "dynamic_shared" in row else None,
    )
