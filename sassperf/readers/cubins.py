"""Disassembles cubins with nvdisasm, which reads more of them than cuobjdump and says more of each."""

import io
import re
import tempfile
from collections.abc import Collection, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sassperf.cache import current_cache, key_of
from sassperf.errors import InputError
from sassperf.readers.cubin_contents import CubinContents
from sassperf.readers.dialects import nvdisasm
from sassperf.readers.overlap import Reading, overlap
from sassperf.readers.piece import Piece
from sassperf.readers.problems import MissingToolError, ToolError
from sassperf.readers.selection import Selection
from sassperf.readers.text import blocks_of, decode
from sassperf.readers.tools import ToolRun, require_tools

SOURCE_LINES = "--print-line-info-inline"
PTX_LINES = "--print-line-info-ptx"
_REFUSED_ARCH = re.compile(r"\bSM_?(\d{2,3})", re.IGNORECASE)

_Listing = Generator[None, None, bytes | None]
"""Yields once a tool has been started, and returns None for code that is not wanted."""


def disassemble(
    cubins: Iterable[Path], selection: Selection, lines: str = SOURCE_LINES
) -> Iterator[Piece | InputError]:
    """The cubins' kernels, in order. While one cubin's are being used, the next are being disassembled."""
    return overlap((read_cubin(cubin, selection, lines) for cubin in cubins), selection.options.jobs)


def read_cubin(cubin: Path, selection: Selection, lines: str = SOURCE_LINES) -> Reading:
    """Every wanted kernel is either yielded or covered by an error."""
    try:
        contents = CubinContents(cubin.read_bytes())
        wanted = {name: index for name, index in contents.kernels.items() if selection.wants_kernel(name)}
        if not wanted:  # nvdisasm is slow to start, and many of a library's cubins hold nothing wanted.
            return
        flags = ["--print-code", "--print-instruction-encoding", "--no-dataflow", lines]
        if len(wanted) < len(contents.kernels):
            functions = [*wanted.values(), *contents.callees_of(wanted.values())]
            flags += ["--cuda-function-index", ",".join(map(str, functions))]
        yield from _disassemble(cubin.absolute(), contents, wanted, flags, selection)
    except ValueError as error:
        yield InputError(selection.input, f"the cubin {error}")
    except OSError as error:
        yield InputError(selection.input, f"cannot be disassembled: {error.strerror or error}")
    except InputError as error:
        yield error


def read_function(cubin: Path, index: int, selection: Selection) -> Reading:
    """The code of any one function, by its place in the symbol table."""
    flags = ["--print-code", "--print-instruction-encoding", "--no-dataflow", SOURCE_LINES]
    flags += ["--cuda-function-index", str(index)]
    try:
        tools = require_tools("nvdisasm", selection.input)
        listing = (yield from _run_nvdisasm(tools, cubin.absolute(), flags, selection)) or b""
        yield from nvdisasm.split(
            [listing.decode(errors="replace").replace("\r\n", "\n")], selection.input, functions=True
        )
    except InputError as error:
        yield error


def _disassemble(
    cubin: Path, contents: CubinContents, wanted: Collection[str], flags: list[str], selection: Selection
) -> Reading:
    tools, cache = require_tools("nvdisasm", selection.input), current_cache()
    builds = [(tool, tool.stat().st_size, tool.stat().st_mtime_ns) for tool in tools]
    key = key_of(contents.data, repr((flags, builds))) if cache else b""
    stored = cache.get(key) if cache else None
    listing = stored or (yield from _run_nvdisasm(tools, cubin, flags, selection))
    if listing is None:
        return
    text = decode(blocks_of(io.BytesIO(listing.replace(b"\r\n", b"\n"))))
    pieces = nvdisasm.split(text, selection.input, functions=True)
    whole = {each.name: replace(each, first_line=None) for each in pieces if contents.is_whole(each)}
    if cache and not stored and all(name in whole for name in wanted):
        cache.put(key, listing)
    yield from (contents.describe(piece) for name, piece in whole.items() if name in wanted)
    for name in (name for name in wanted if name not in whole):
        cause = f"nvdisasm did not print all of the kernel; is there room in {tempfile.gettempdir()}?"
        yield InputError(selection.input, cause, kernel=name)


def _run_nvdisasm(tools: list[Path], cubin: Path, flags: list[str], selection: Selection) -> _Listing:
    """No one version of nvdisasm reads every architecture, so each is tried."""
    for tool in tools:
        try:
            with ToolRun([tool, *flags, cubin], selection.input, selection.options.tool_seconds) as run:
                yield None
                return run.output()
        except ToolError as error:
            refused = _REFUSED_ARCH.search(error.cause.replace(str(cubin), ""))
            if not refused:
                raise error.naming_input(cubin) from None
            if not selection.wants_arch(f"sm_{refused[1]}"):
                return None
            cause = f"needs an nvdisasm that knows sm_{refused[1]}, on PATH or in CUDA_HOME; {error.cause}"
    raise MissingToolError(selection.input, cause)
