"""Sorts the flags of a build's nvcc command.

nvcc passes its arguments through a shell, and many of its flags name a program or a file to write. So from a
command that the user has not vouched for, only listed flags are taken, and only with plain values. Paths and
macros may hold anything, since `readers/preprocessor.py` keeps them from that shell.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Flag(NamedTuple):
    name: str
    """nvcc's short name, where the flag is one that is listed here."""
    value: str | None = None

    def words(self) -> tuple[str, ...]:
        return (self.name,) if self.value is None else (self.name, self.value)


_SHORT_NAMES = {
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--optimize": "-O",
    "--gpu-architecture": "-arch",
    "--cuda-gpu-arch": "-arch",
    "--offload-arch": "-arch",
    "--gpu-code": "-code",
    "--generate-code": "-gencode",
    "--options-file": "-optf",
    "--output-file": "-o",
    "--compiler-bindir": "-ccbin",
    "--compiler-options": "-Xcompiler",
    "--ptxas-options": "-Xptxas",
    "--relocatable-device-code": "-rdc",
    "--compile": "-c",
    "--device-c": "-dc",
    "--device-w": "-dw",
    "--dlink-time-opt": "-dlto",
    "--extensible-whole-program": "-ewp",
    "--device-debug": "-G",
    "--generate-line-info": "-lineinfo",
    "--dependency-output": "-MF",
    "--dependency-target-name": "-MT",
    "--generate-dependencies-with-compile": "-MD",
    "--generate-nonsystem-dependencies-with-compile": "-MMD",
    "--generate-dependency-targets": "-MP",
    "--threads": "-t",
}
_SWITCH = "true|false"
_PTXAS_FLAG = r"(?:-O[0-3]|-v|-dl[cs]m=[a-z]{2}|--?maxrregcount=\d{1,3})"
_HARMLESS_VALUES = {
    "-D": r"[A-Za-z_]\w*(?:[=(].*)?",
    "-U": r"[A-Za-z_]\w*",
    "-O": "[0-3]",
    "-std": r"c\+\+\d\d",
    "-maxrregcount": r"\d{1,3}",
    "-Xptxas": rf"{_PTXAS_FLAG}(?:,{_PTXAS_FLAG})*",
    **dict.fromkeys(("-ftz", "-prec-div", "-prec-sqrt", "-fmad", "-rdc"), _SWITCH),
}
_HARMLESS_SWITCHES = {
    "-use_fast_math",
    "-expt-relaxed-constexpr",
    "-expt-extended-lambda",
    "-extended-lambda",
    "-extra-device-vectorization",
    "-restrict",
    "-ewp",
}
_PATH_FLAGS = {"-I", "-isystem", "-include"}
_ARCH_FLAGS = {"-arch", "-code", "-gencode"}
_ARCH = re.compile(r"(?:sm|compute)_(\d{2,3}[af]?)\b")
# These say what to build and where to put it, which sassperf decides. A debug build's timing tells nothing.
_OURS = {"-o", "-x", "-c", "-G", "-lineinfo", "-cubin", "-fatbin", "-ptx", "-t", *_ARCH_FLAGS}
_OURS |= {"-MD", "-MMD", "-MP", "-MF", "-MT", "-dlto", "-lto"}
# Each is `-c` with a choice that shapes the code.
_COMPILE_AS = {"-dc": Flag("-rdc", "true"), "-dw": Flag("-rdc", "false")}
_TAKES_VALUE = {*_HARMLESS_VALUES, *_PATH_FLAGS, *_ARCH_FLAGS, "-optf", "-o", "-x", "-t", "-MF", "-MT"}
_TAKES_VALUE |= {"-ccbin", "-Xcompiler", "-Xcudafe", "-Xlinker", "-Xnvlink", "-Xfatbin", "-Werror"}
_KNOWN = _TAKES_VALUE | _HARMLESS_SWITCHES | _OURS
_GLUED = ("-I", "-D", "-U", "-O")
_MOST_OPTION_FILES = 16
_OPTION_FILE_BYTES = 1 << 20


def parse_flags(words: Iterable[str], directory: Path, split: Callable[[str], list[str]]) -> list[Flag]:
    """Option files, in which CMake keeps the include paths, are read here so that nvcc never sees them."""
    flags = []
    waiting = list(_flags(words))[::-1]
    files = 0
    while waiting:
        flag = waiting.pop()
        if flag.name != "-optf" or flag.value is None:
            flags.append(flag)
        elif (files := files + 1) <= _MOST_OPTION_FILES:
            inner = [word for name in flag.value.split(",") for word in split(_text_of(directory / name))]
            waiting += list(_flags(inner))[::-1]
    return flags


def architectures_in(flags: Iterable[Flag]) -> list[str]:
    values = " ".join(flag.value or "" for flag in flags if flag.name in _ARCH_FLAGS)
    return [f"sm_{number}" for number in _ARCH.findall(values)]


def shapes_code(flag: Flag) -> bool:
    return flag.name not in _OURS


def with_forward_slashes(flag: Flag) -> Flag:
    """Windows takes them too, and no shell mistakes them for an escape."""
    return Flag(flag.name, flag.value.replace("\\", "/")) if flag.name in _PATH_FLAGS and flag.value else flag


def harmless(flag: Flag, directory: Path) -> Flag | None:
    """The flag as it may be passed on from any folder, or None."""
    if flag.value is None:
        return flag if flag.name in _HARMLESS_SWITCHES else None
    if flag.name in _PATH_FLAGS:
        return Flag(flag.name, (directory / flag.value).as_posix())
    pattern = _HARMLESS_VALUES.get(flag.name)
    return flag if pattern and re.fullmatch(pattern, flag.value, re.ASCII) else None


def _flags(words: Iterable[str]) -> Iterator[Flag]:
    remaining = iter(words)
    for word in remaining:
        spelt, equals, value = word.partition("=")
        name = _SHORT_NAMES.get(spelt) or (spelt[1:] if spelt.startswith("--") else spelt)
        if name in _TAKES_VALUE:
            yield Flag(name, value if equals else next(remaining, ""))
        elif name in _COMPILE_AS:
            yield _COMPILE_AS[name]
        elif word.startswith(_GLUED):
            yield Flag(word[:2], word[2:])
        elif word.startswith("-isystem"):
            yield Flag("-isystem", word.removeprefix("-isystem"))
        elif word.startswith("@"):
            yield Flag("-optf", word[1:])
        else:
            yield Flag(name if name in _KNOWN and not equals else word)


def _text_of(path: Path) -> str:
    """Empty for a file that the build has not written yet."""
    if not path.is_file() or path.stat().st_size > _OPTION_FILE_BYTES:
        return ""
    return path.read_text("utf-8-sig")
