"""Takes from a program's fatbin the code that a GPU's driver would load."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sassperf.errors import InputError
from sassperf.isa.kernel import Resources
from sassperf.machine.model import Gpu
from sassperf.readers import limits
from sassperf.readers.architectures import arch_number, declared_arch, preference
from sassperf.readers.attributes import attributes_in
from sassperf.readers.cubin_contents import CubinContents
from sassperf.readers.elf import Elf
from sassperf.readers.piece import Piece
from sassperf.readers.tools import require_tools, run_tool
from sassperf.record.journal import Cubin

_ARCH = re.compile(r"sm_\d+[af]?(?=\.cubin$)")
_STACK_SIZE = 0x12
"""EIATTR_MIN_STACK_SIZE."""
_LABEL = "the program's code"


class Function(NamedTuple):
    cubin: Cubin
    resources: Resources
    stack_bytes: int
    versions: tuple[int, int]
    """The numbers of its virtual architecture, by which CUB chooses its tiles, and of its real one."""
    neighbours: list[str]
    """All the kernels of its cubin."""


class Module:
    def __init__(self, fatbin: Path, gpu: Gpu) -> None:
        self._fatbin, self._gpu, self._folder = fatbin.absolute(), gpu, fatbin.absolute().with_suffix("")
        self._folder.mkdir()
        self.compiled_from: str | None = None
        """The architecture of the PTX, where that had to be compiled."""

    def function(self, kernel: str) -> Function:
        """Raises InputError."""
        for cubin, contents, arch in self._loaded:
            if kernel in contents.kernels:
                resources = contents.describe(Piece(_LABEL, kernel, arch, "", lambda _: ())).resources
                elf, symbol = Elf(contents.data), contents.kernels[kernel]
                listed = attributes_in(elf.content(elf.by_name[".nv.info"]))
                stack = next(
                    (words[1] for kind, words in listed if (kind, words[0]) == (_STACK_SIZE, symbol)), 0
                )
                versions = arch_number(self.compiled_from or "") or _virtual_arch(elf), arch_number(arch)
                return Function(cubin, resources, stack, versions, list(contents.kernels))
        cure = f"build it with -arch={self._gpu.arch}, or name another GPU"
        raise InputError(_LABEL, f"a kernel has no code that {self._gpu.name} can run; {cure}")

    @cached_property
    def _loaded(self) -> list[tuple[Cubin, CubinContents, str]]:
        self._run("cuobjdump", "--extract-elf", "all", self._fatbin)
        archs = {path: match[0] for path in self._folder.iterdir() if (match := _ARCH.search(path.name))}
        suited = sorted(
            (path for path in archs if self._gpu.can_run(archs[path])),
            key=lambda path: preference(archs[path], ()),
        )
        found = [(path, archs[path]) for path in suited] or self._compiled()
        return [(Cubin(path), CubinContents(path.read_bytes()), arch) for path, arch in found]

    def _compiled(self) -> list[tuple[Path, str]]:
        self._run("cuobjdump", "--extract-ptx", "all", self._fatbin)
        archs = {
            path: declared_arch(path.read_text(errors="replace")) or "" for path in self._folder.glob("*.ptx")
        }
        for path in sorted(archs, key=lambda path: preference(archs[path], ())):
            is_specific = not archs[path][-1:].isdigit()
            if (
                self._gpu.can_run(archs[path])
                if is_specific
                else arch_number(archs[path]) <= arch_number(self._gpu.arch)
            ):
                self.compiled_from, arch = archs[path], self._gpu.arch + archs[path][-1] * is_specific
                # Its name comes from the program's source file.
                source, cubin = path.rename(self._folder / "module.ptx"), self._folder / "module.cubin"
                self._run("ptxas", f"-arch={arch}", "-o", cubin.name, source.name)
                return [(cubin, arch)]
        return []

    def _run(self, tool: str, *arguments: str | Path) -> None:
        try:
            run_tool([require_tools(tool, _LABEL)[0], *arguments], _LABEL, limits.TOOL_SECONDS, self._folder)
        except InputError as error:
            if "No ELF file found" not in error.cause and "No PTX file found" not in error.cause:
                raise


def _virtual_arch(elf: Elf) -> int:
    """Newer cubins have it in a note, and older ones in the flags of their header."""
    note = elf.by_name.get(".note.nv.cuinfo") or elf.by_name.get(".note.nv.cuver")
    return elf.content(note)[26] if note else elf.data[50]
