"""What the host's preprocessor is told, and what it has read.

nvcc puts its arguments into shell commands. So paths and macros go past it, in a file that the host compiler
reads for itself.
"""

import codecs
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from sassperf.readers.privacy import is_private, project_of

_LONG_NAMES = {
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--define-macro": "-D",
}
_FLAG = re.compile(rf"({'|'.join([*_LONG_NAMES, *_LONG_NAMES.values()])})=?(.*)", re.DOTALL)
_PASSING = ("-Xcompiler", "--compiler-options", "-Xptxas", "--ptxas-options")
_COMMA = re.compile(r'(?<!\\),(?=(?:[^"]*+"[^"]*+")*+[^"]*+$)')
_FOR_MSVC = {"-iquote": "-I", "-isystem": "-I", "-include": "-FI"}
_SPECIAL = re.compile(rb'["\\\\\0-\x1f]')
_OWN_FEATURES = re.compile(rb"__CUDA_ARCH_(?:FEAT_SM\d++_ALL|(?:FAMILY_)?SPECIFIC__)")
_ENTERED = re.compile(rb'\n# 1 "((?:[^"\\\n]|\\.)*+)" 1\b')
_LINE_NUMBER = re.compile(r":\d++[:,]|\(\d++[,)]")
_SOURCE = re.compile(r"\.(?:cuh?|[ch](?:c|h|pp|xx|\+\+)?|inl|inc|[it]pp|tcc|def)", re.IGNORECASE)


class Preprocessor:
    def __init__(self, source: Path, flags: Sequence[str], directory: Path) -> None:
        self.source = source
        self._directory = directory
        self._own: list[tuple[str, str]] = []
        self.other_flags: list[str] = []
        """Those of `flags` that are left for nvcc."""
        words = iter(flags)
        for word in words:
            if flag := _FLAG.fullmatch(word):
                name = _LONG_NAMES.get(flag[1], flag[1])
                self._own += ((name, each) for each in self._values(name, flag[2] or next(words, "")))
            else:
                self.other_flags += [word, next(words, "")] if word in _PASSING else [word]

    def stand_in(self, text: str, is_saved: bool) -> bytes:
        """What nvcc gets in place of the source, under a name of ours."""
        name = os.fsencode(self.source.as_posix())
        if is_saved and not _SPECIAL.search(name):
            return b'#include "%s"\n' % name
        self._own.insert(0, ("-iquote", str(self.source.parent)))
        literal = _SPECIAL.sub(lambda byte: b"\\%03o" % ord(byte[0]), name)
        return b'#line 1 "%s"\n%s' % (literal, text.encode(errors="replace"))

    def response_file(self) -> bytes:
        # nvcc's own header comes before the user's, as it would on nvcc's command line.
        flags = [("-include", "cuda_runtime.h"), *self._own]
        if os.name == "nt":
            words = [_FOR_MSVC.get(name, name) + value for name, value in flags]
            return subprocess.list2cmdline(words).encode("utf-16")
        # An excerpt would be read from whichever file a `#line` names.
        words = ["-fno-diagnostics-show-caret", *(name + value for name, value in flags)]
        return os.fsencode(" ".join(re.sub(r"""[\s'"\\]""", r"\\\g<0>", word) for word in words))

    def included(self, preprocessed: bytes) -> list[Path]:
        names = (os.fsdecode(codecs.escape_decode(name)[0]) for name in _ENTERED.findall(preprocessed))
        return [Path(os.path.realpath(self._directory / name)) for name in dict.fromkeys(names)]

    def private_data_among(self, files: Sequence[Path]) -> Path | None:
        """An included file that is private and no source code. Its words could become a kernel's name."""
        others = (each for each in files if not _SOURCE.fullmatch(each.suffix))
        return next(filter(self._hides, others), None)

    def private_place_in(self, messages: str) -> str | None:
        """The first place in a private file that the compiler's messages speak of."""
        for line in messages.split("\n"):
            for number in _LINE_NUMBER.finditer(line):
                file = self._directory / line[: number.start()]
                # A name that could not be decoded cannot be looked up.
                if "\ufffd" in str(file) or (os.path.exists(file) and self._hides(file)):  # noqa: PTH110
                    return f"{file}:{number[0][1:-1]}"
        return None

    def _hides(self, file: Path) -> bool:
        """Headers of the system and the toolkit are public, and so are those that the flags name."""
        named = (Path(value) for name, value in self._own if name != "-D")
        public = (project_of(self.source), self.source.parent, *named)
        is_installed = "include" in Path(os.path.realpath(file)).parts
        return not is_installed and all(is_private(file, each) for each in public)

    def _values(self, name: str, listed: str) -> Iterator[str]:
        """nvcc takes lists, with a backslash before a comma that separates nothing."""
        is_one_path = name != "-D" and os.path.exists(self._directory / listed)  # noqa: PTH110
        for value in filter(None, [listed] if is_one_path else _COMMA.split(listed)):
            value = value.replace("\\,", ",")
            is_searched = name == "-include" and not os.path.exists(self._directory / value)  # noqa: PTH110
            if name != "-D" and not is_searched:
                yield str(self._directory / value)
            elif value[0] not in "@-":  # The host compiler would take these for more flags.
                yield value


def tests_own_features(text: str, included: Sequence[Path]) -> bool:
    """Whether code has other branches for a target such as sm_90a. The toolkit's headers all have."""
    toolkit = [each.parent for each in included if each.name == "cuda_runtime.h"]
    own = (each for each in included if each.is_file() and not any(map(each.is_relative_to, toolkit)))
    return any(map(_OWN_FEATURES.search, chain([text.encode(errors="replace")], map(Path.read_bytes, own))))
