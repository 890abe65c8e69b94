"""An open document, and where the lines of its last survey have gone since."""

import asyncio
import re
from difflib import SequenceMatcher
from pathlib import Path, PurePath

from pygls.uris import to_fs_path

from sassperf.lsp.survey import Kind, Survey

_KINDS: dict[str, Kind] = {".cu": "cuda", ".ptx": "ptx", "cuda": "cuda", "cuda-cpp": "cuda", "ptx": "ptx"}
_KINDS |= dict.fromkeys((".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".inc"), "header")
_LINE_END = re.compile(r"\r\n?|\n")
_MOST_COMPARED_LINES = 2000


class Document:
    def __init__(self, uri: str, language: str, text: str) -> None:
        path = to_fs_path(uri)
        self.uri = uri
        self.path = Path(path).resolve() if path else None
        self.name = str(self.path or uri)
        self.kind: Kind = _KINDS.get(PurePath(path or uri).suffix) or _KINDS.get(language, "listing")
        self.survey: Survey | None = None
        self.task: asyncio.Task[None] | None = None
        self.text = text
        self.surveyed_text = text
        self._compared: tuple[str, str] | None = None
        self._lines: list[str] = []
        self._moves: dict[int, int] = {}

    @property
    def lines(self) -> list[str]:
        self._compare()
        return self._lines

    def row_of(self, line: int) -> int | None:
        """Where a surveyed line, counted from 1, now is, counted from 0; None if it has been edited."""
        self._compare()
        return self._moves.get(line - 1)

    def _compare(self) -> None:
        if self._compared != (self.surveyed_text, self.text):
            self._compared = (self.surveyed_text, self.text)
            self._lines = _LINE_END.split(self.text)
            self._moves = _moves(_LINE_END.split(self.surveyed_text), self._lines)


def _moves(old: list[str], new: list[str]) -> dict[int, int]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    runs = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    if max(len(old), len(new)) - head - tail <= _MOST_COMPARED_LINES:
        middle = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        runs += [(head + run.a, head + run.b, run.size) for run in middle.get_matching_blocks()]
    return {before + step: after + step for before, after, size in runs for step in range(size)}


def _common_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (before, after) in pairs if before != after), min(len(old), len(new)))
