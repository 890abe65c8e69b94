"""The text of the source files that a kernel's line information names."""

import math
import os
from collections.abc import Container, Iterator, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sassperf.explain.model import SourceCost
from sassperf.files import repository_of
from sassperf.readers.privacy import is_private, project_of
from sassperf.readers.text import decode, tidy

_SUFFIXES = frozenset(
    {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".inl", ".ptx", ".py"}
)
_LARGEST = 8 << 20
_LONGEST_LINE = 240
_LEAST_SHARE = 0.005
_CHECKOUT_SECONDS = 60
"""The files of one checkout are not written at the same moment."""
_BRIDGED = 3
"""So few lines between two that are shown are shown too."""


class SourceRow(NamedTuple):
    line: int
    text: str | None
    cost: SourceCost | None


class Sources:
    """An input may be a stranger's and a page is passed on, so only a project's own source files are read."""

    def __init__(self, input: str) -> None:
        self._input = Path(input).absolute()
        self._projects = project_of(self._input), repository_of(Path.cwd()) or Path.cwd()
        self._path = cache(self._find)
        self._lines = cache(self._read)

    def is_newer(self, file: str) -> bool:
        path = self._path(file)
        built = self._input.stat().st_mtime if os.path.isfile(self._input) else math.inf  # noqa: PTH113
        return path is not None and path.stat().st_mtime > built + _CHECKOUT_SECONDS

    def text(self, file: str | None, line: int | None) -> str | None:
        lines = self._lines(file) if file else []
        return lines[line - 1][:_LONGEST_LINE].rstrip() if line and 0 < line <= len(lines) else None

    def rows(
        self, costs: Sequence[SourceCost], marked: Container[tuple[str, int]]
    ) -> dict[str, list[SourceRow]]:
        """By file, the costliest first: the lines that cost something or are marked, in their own order."""
        files: dict[str, dict[int, SourceCost]] = {}
        for cost in costs:
            files.setdefault(cost.file, {})[cost.line] = cost
        rows = {file: list(self._rows(file, each, marked)) for file, each in files.items()}
        return {file: each for file, each in rows.items() if each}

    def _rows(
        self, file: str, costs: dict[int, SourceCost], marked: Container[tuple[str, int]]
    ) -> Iterator[SourceRow]:
        shown = sorted(n for n, cost in costs.items() if cost.share >= _LEAST_SHARE or (file, n) in marked)
        for line, following in zip(shown, [*shown[1:], None], strict=False):
            bridges = following and following - line <= _BRIDGED + 1 and self._lines(file)
            for each in range(line, following if following and bridges else line + 1):
                yield SourceRow(each, self.text(file, each), costs.get(each))

    def _read(self, file: str) -> list[str]:
        path = self._path(file)
        return "".join(tidy(decode([path.read_bytes()]))).expandtabs(4).split("\n") if path else []

    def _find(self, file: str) -> Path | None:
        for path in self._candidates(file):
            try:
                real = path.resolve(strict=True)
                is_own = not all(is_private(real, project) for project in self._projects)
                if is_own and real.suffix in _SUFFIXES and real.is_file() and real.stat().st_size <= _LARGEST:
                    return real if os.access(real, os.R_OK) else None
            except (OSError, ValueError, RuntimeError):
                continue
        return None

    def _candidates(self, file: str) -> Iterator[Path]:
        """The code may have been built elsewhere, so ever shorter endings of the path are tried too."""
        yield Path(file)
        parts = PureWindowsPath(file).parts
        folders = [each for each in self._input.parents if each.is_relative_to(self._projects[0])]
        for start in range(len(parts)):
            # A bare name says too little to be looked for far away.
            near = folders[:1] if start == len(parts) - 1 else [*folders, Path.cwd()]
            yield from (folder.joinpath(*parts[start:]) for folder in near)
