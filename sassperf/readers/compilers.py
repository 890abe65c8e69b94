"""PTX through ptxas and CUDA source through nvcc. Results point back to the lines that were compiled."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir, mkdtemp

from sassperf.errors import InputError
from sassperf.isa.instruction import Instruction, SourceLine
from sassperf.readers import limits
from sassperf.readers.architectures import arch_number, declared_arch
from sassperf.readers.callees import read_with_callees
from sassperf.readers.containers import split_container
from sassperf.readers.cubins import PTX_LINES, disassemble
from sassperf.readers.piece import Piece
from sassperf.readers.preprocessor import Preprocessor, tests_own_features
from sassperf.readers.problems import OldCodeError, ToolError
from sassperf.readers.selection import Selection
from sassperf.readers.tools import require_tools, run_tool

_TOO_NEW_OR_OLD = re.compile(r"Unsupported (?:gpu architecture|\.version)|is not defined for option")
_ARCH_FLAG = re.compile(r"-arch\b|-gencode\b|--gpu-architecture\b|--generate-code\b")
# nvcc puts its own path and those of its files into shell commands.
_PLAIN_PATH = re.compile(r"[\w./:~+@ -]++")
_SYSTEM_SCRATCH = "/tmp"
# A quoted include is first looked for beside the copy, where not even `../../x.h` may find anything.
_DEPTH = 8
# Beside PyTorch, the runtime's headers are the release that it pins, and CCCL would refuse a newer nvcc.
_ANY_HEADERS = "-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK"
_FROM_STAND_IN = re.compile(r"In file included from \S*/_/input\.cu:1:\n|,\n + from \S*/_/input\.cu:1")
_VERSION = re.compile(r"\bV(\d[\d.]*+)")
_OUTSIDE = "lies outside the project; to allow it, name its folder with -I in --nvcc-flags"
_BRACKETS = re.compile(r"[()\[\]{}]")
_ERROR_LINE = r"(?:, line |\(|:)(\d{1,9})\b[^\n]{0,20}?(?:error|fatal)"
_HAS_OWN_FEATURES = re.compile(r"sm_(?:90|1\d\d)")
_NEEDS_OWN_FEATURES = re.compile(r"not supported on \.target 'sm_(?:90|1\d\d)'")


def scratch_folder() -> TemporaryDirectory[str]:
    """For the compilers. It is under TMPDIR only if that is safe in a shell."""
    usual = Path(gettempdir()).resolve()
    is_plain = os.name == "nt" or _PLAIN_PATH.fullmatch(usual.as_posix())
    return TemporaryDirectory(prefix="sassperf-", dir=usual if is_plain else _SYSTEM_SCRATCH)


def compile_ptx(text: str, scratch: Path, selection: Selection) -> Iterator[Piece | InputError]:
    _check_nesting(text, selection.input)
    source, cubin = scratch / "input.ptx", scratch / "output.cubin"
    # ptxas takes only ASCII, and anything else can only stand in a comment or a file's name.
    # Programs save PTX with the terminator of its C string.
    source.write_bytes(text.rstrip("\0\r\n").encode("ascii", errors="replace") + b"\n")
    arguments = ["-lineinfo", *selection.options.ptxas_flags, "-o", str(cubin), str(source)]
    try:
        compiler = _compile("ptxas", _ptx_target(text, selection), arguments, scratch, selection)
    except ToolError as error:
        raise _at_users_line(error, source) from None
    for piece in disassemble([cubin], selection, PTX_LINES):
        yield replace(piece, compiler=compiler, reader=_read_ptx) if isinstance(piece, Piece) else piece


def compile_cuda(
    text: str, path: Path | None, scratch: Path, selection: Selection
) -> Iterator[Piece | InputError]:
    """Compiles `text` as if it were saved at `path`, or else under the input's name."""
    options = selection.options
    _check_nesting(text, selection.input)
    directory = Path(options.working_directory or "").absolute()
    place = directory / (path.absolute() if path else selection.input)
    preprocessor = Preprocessor(place, (_ANY_HEADERS, *options.nvcc_flags), directory)
    source = scratch.joinpath(*"_" * _DEPTH, "input.cu")
    source.parent.mkdir(parents=True)
    source.write_bytes(preprocessor.stand_in(text, bool(path and path.read_bytes() == text.encode())))
    (scratch / "flags").write_bytes(preprocessor.response_file())
    flags = ["-x", "cu", "-lineinfo", "-Xcompiler", f"@{scratch / 'flags'}", *preprocessor.other_flags]
    flags += ["--keep", "--keep-dir", str(scratch)]
    # The user's flags may name several architectures, which only a fatbin can hold.
    has_archs = any(map(_ARCH_FLAG.match, options.nvcc_flags))
    arch = options.archs[0] if options.archs and not has_archs else None
    output = scratch / ("output.fatbin" if has_archs else "output.cubin")
    arguments = [*flags, "-fatbin" if has_archs else "-cubin", "-o", str(output), str(source)]
    compiler, included = _run_nvcc(arch, arguments, preprocessor, scratch, selection)
    # Such code compiles for the plain target too, but as a slow fallback or a stub.
    is_open = arch and not options.named_arch and _HAS_OWN_FEATURES.fullmatch(arch)
    if is_open and tests_own_features(text, included):
        compiler, _ = _run_nvcc(f"{arch}a", arguments, preprocessor, scratch, selection)
    if not output.exists():
        raise ToolError(selection.input, "nvcc wrote no code with these flags")
    for piece in (
        split_container(output, scratch, selection) if has_archs else disassemble([output], selection)
    ):
        yield replace(piece, compiler=compiler) if isinstance(piece, Piece) else piece


def _run_nvcc(
    arch: str | None, arguments: list[str], preprocessor: Preprocessor, scratch: Path, selection: Selection
) -> tuple[str, list[Path]]:
    """Its name and version, and the files that were included."""
    try:
        compiler = _compile("nvcc", arch, arguments, scratch, selection)
    except ToolError as error:
        if private := preprocessor.private_place_in(error.cause.removeprefix("nvcc failed: ")):
            raise ToolError(selection.input, f"nvcc failed at {private}, which {_OUTSIDE}") from None
        error.cause = _FROM_STAND_IN.sub("", error.cause)
        raise _at_users_line(error, preprocessor.source) from None
    finally:
        included = preprocessor.included(b"".join(map(Path.read_bytes, scratch.glob("*.ii"))))
        if file := preprocessor.private_data_among(included):
            raise InputError(selection.input, f"includes {file}, which is no header and {_OUTSIDE}")
    return compiler, included


def _by_plain_path(tool: Path, scratch: Path) -> Path:
    """nvcc finds its toolkit by the path that it was started with."""
    if os.name == "nt" or _PLAIN_PATH.fullmatch(tool.as_posix()):
        return tool
    toolkit = Path(mkdtemp(dir=scratch), "toolkit")
    toolkit.symlink_to(tool.parent.parent)
    return toolkit / tool.parent.name / tool.name


def _ptx_target(text: str, selection: Selection) -> str | None:
    declared = declared_arch(text)
    archs = selection.options.archs
    if archs and not (declared and arch_number(declared) == arch_number(archs[0]) and archs[0][-1].isdigit()):
        return archs[0]
    if declared and arch_number(declared) < limits.OLDEST_ARCH:
        cause = f"targets {declared}; choose sm_{limits.OLDEST_ARCH} or later with --arch"
        raise OldCodeError(selection.input, cause)
    return declared


def _compile(name: str, arch: str | None, arguments: list[str], scratch: Path, selection: Selection) -> str:
    """Runs the first copy of the compiler that knows the architecture, and returns its name and version."""
    input, options = selection.input, selection.options
    tool, *others = [options.nvcc] if name == "nvcc" and options.nvcc else require_tools(name, input)
    while True:
        command: list[str | Path] = [
            _by_plain_path(tool, scratch),
            *([f"-arch={arch}"] if arch else []),
            *arguments,
        ]
        try:
            run_tool(command, input, options.tool_seconds, options.working_directory, scratch)
            break
        except ToolError as error:
            if arch and arch[-1].isdigit() and _NEEDS_OWN_FEATURES.search(error.cause):
                arch += "a"
            elif others and _TOO_NEW_OR_OLD.search(error.cause):
                tool = others.pop(0)
            else:
                raise
    version = _VERSION.search(
        run_tool([command[0], "--version"], input, options.tool_seconds, scratch, scratch)
    )
    return f"{name} {version[1]}" if version else name


def _at_users_line(error: ToolError, source: Path) -> ToolError:
    cause = error.naming_input(source).cause
    line = re.search(re.escape(error.input) + _ERROR_LINE, cause)
    return ToolError(error.input, cause, int(line[1]) if line else None)


def _check_nesting(text: str, input: str) -> None:
    """The compilers recurse on brackets, and crash or crawl where they nest without end."""
    depth = 0
    for bracket in _BRACKETS.finditer(text):
        depth = depth + 1 if bracket[0] in "([{" else max(depth - 1, 0)
        if depth > limits.SOURCE_NESTING:
            cause = f"brackets nest deeper than the limit of {limits.SOURCE_NESTING:,}"
            raise InputError(input, cause, text.count("\n", 0, bracket.start()) + 1)


def _read_ptx(piece: Piece) -> tuple[Instruction, ...]:
    """nvdisasm names the copy of the PTX inside the cubin, where the user's file is meant."""
    return tuple(
        instruction._replace(sources=tuple(SourceLine(piece.input, line) for _, line in instruction.sources))
        for instruction in read_with_callees(piece)
    )
