"""Reads a listing."""

import re
from collections.abc import Iterator

from sassperf.errors import InputError
from sassperf.isa.kernel import Kernel
from sassperf.reading.assembly import read_assembly
from sassperf.reading.piece import UNNAMED, Piece

_MARK = re.compile(r"Function ?: *(.+)|code for (sm_\w+)")


def read_listing(text: str, input: str = "<text>") -> Iterator[Kernel | InputError]:
    """Each kernel of a listing, or the reason why it cannot be read."""
    marks = list(_MARK.finditer(text))
    if not any(mark[1] for mark in marks):
        yield Piece(input, UNNAMED, None, text, read_assembly, 1).parse()
    arch, line, position = None, 1, 0
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=False):
        line += text.count("\n", position, mark.end())
        position = mark.end()
        if mark[2]:
            arch = mark[2]
        else:
            yield Piece(input, mark[1].strip(), arch, text[position:end], read_assembly, line).parse()
