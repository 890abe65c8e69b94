"""Names what is not a listing that sassperf reads."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import NoReturn

from sassperf.errors import InputError
from sassperf.readers.problems import NoKernelsError, StylesheetError
from sassperf.readers.text import whole_lines

_HEAD_CHARACTERS = 1 << 15
_GRAPH = re.compile(r"digraph\s++\w*+\s*+\{")
_MAXAS = re.compile(r"<(?:REGISTER_MAPPING|CONSTANT_MAPPING|SCHEDULE_BLOCK)>|# (?:Kernel: \w|InsCnt:)")
_TURINGAS = re.compile(r"<(?:regs|params|consts)>", re.IGNORECASE)
_EMBEDDED_CODE = re.compile(r"<CODE>")
_STYLESHEET = re.compile(
    r"^[ \t]*+(?:@(?:use|import|forward|mixin|include|extend|media|charset|function|each)\b"
    r"|\$[\w-]++\s*+:[ \t]*+\S|[.#&=+][a-z:_-](?:.{0,200}+\n[ \t]++[a-z+-]|[^{\n]{0,200}+\{)"
    r"|(?:[a-z]++-[a-z-]++|color|margin|padding|display|width|height|font|border|background)"
    r"[ \t]*+:[ \t]*+\S)",
    re.MULTILINE,
)


def refuse_other_assemblers(head: str, input: str) -> None:
    """These hold instructions, and would be misread as fragments."""
    head = head[:_HEAD_CHARACTERS]
    if "\0" in head:
        raise InputError(
            input, "is neither a text listing nor a cubin, fatbin, object, library or executable"
        )
    if _GRAPH.search(head):
        raise InputError(input, "is a graph from `nvdisasm -cfg`, not a listing; run nvdisasm without -cfg")
    for pattern, name in ((_MAXAS, "maxas"), (_TURINGAS, "turingas"), (_EMBEDDED_CODE, "maxas or turingas")):
        if pattern.search(head):
            raise InputError(input, f"is {name} source, which is a program; assemble it and give the cubin")


def refuse(head: str, rest: Iterable[str], input: str) -> NoReturn:
    """Says what text without any instruction is instead."""
    # A line that is too long is the more useful thing to report, and shows within a few chunks.
    list(whole_lines(chain([head], islice(rest, 3)), input))
    if not head.strip():
        raise NoKernelsError(input, "is empty")
    if _STYLESHEET.search(head[:_HEAD_CHARACTERS]):
        raise StylesheetError(input, "is a Sass stylesheet, not NVIDIA's SASS")
    # It may be any file that a link or a launch file leads to, so none of it is quoted.
    raise NoKernelsError(input, "found no SASS instructions, PTX or CUDA source")
