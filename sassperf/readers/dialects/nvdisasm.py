"""nvdisasm's text, with or without encodings, source lines and life ranges; and CuAssembler's copy of it."""

import re
from collections.abc import Iterable, Iterator

from sassperf.isa.kernel import UNNAMED
from sassperf.readers.architectures import declared_arch
from sassperf.readers.assembly import has_instructions, read_assembly
from sassperf.readers.callees import with_callees
from sassperf.readers.piece import Piece
from sassperf.readers.resources import ResourceSections
from sassperf.readers.text import sections

_SECTION = re.compile(r"\.section[^\S\n]++(\S.*+)")
_ELF_TYPE = re.compile(r'\.elftype\s++@"(\w++)"')
_FUNCTION = re.compile(r"@function\b")
_RETURN = re.compile(r"RET\.")
_TEXT = ".text."
_HEADER_CHARACTERS = 1000


def recognises(head: str) -> bool:
    return bool(_ELF_TYPE.search(head)) or any(_TEXT in match[1] for match in _SECTION.finditer(head))


def split(chunks: Iterable[str], input: str, functions: bool = False) -> Iterator[Piece]:
    """A cubin's kernels are held back until its end, since their shared memory is listed after them.

    With `functions`, device functions are among them.
    """
    pieces: list[Piece] = []
    callees: list[Piece] = []
    resources = ResourceSections()
    arch, previous = None, ""
    for heading, line, text in sections(chunks, input, (_SECTION, _ELF_TYPE)):
        if heading is None:
            arch = declared_arch(text)
            if has_instructions(text):
                yield Piece(input, UNNAMED, arch, text, read_assembly, line)
        elif heading.re is _ELF_TYPE:
            yield from map(resources.describe, with_callees(pieces, callees))
            pieces, callees, resources = [], [], ResourceSections(linked=heading[1] == "ET_EXEC")
            arch = declared_arch(previous[-_HEADER_CHARACTERS:]) or arch
        elif (name := _section_name(heading[1])).startswith(_TEXT):
            own_arch = arch or declared_arch(text[:_HEADER_CHARACTERS])
            piece = Piece(input, name.removeprefix(_TEXT), own_arch, text, read_assembly, line)
            is_kernel = _is_kernel(text)
            if functions or is_kernel:
                pieces.append(piece)
            if not is_kernel:
                callees.append(piece)
        else:
            resources.add(name, text)
        previous = text
    yield from map(resources.describe, with_callees(pieces, callees))


def _is_kernel(text: str) -> bool:
    """An edited listing may have lost the directives that tell."""
    header = text.partition("/*0000*/")[0]
    return "STO_CUDA_ENTRY" in header or not (_FUNCTION.search(header) and _RETURN.search(text))


def _section_name(arguments: str) -> str:
    """A demangled name holds commas of its own, so the name ends where the quoted flags start."""
    return re.split(r',\s?"|//', arguments, maxsplit=1)[0].strip().strip('"')
