"""A report's cubins. They wait in files, and only the kernels that are launched are disassembled."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sassperf.errors import InputError
from sassperf.readers.cubin_contents import CubinContents
from sassperf.readers.cubins import read_cubin, read_function
from sassperf.readers.elf import Elf
from sassperf.readers.linking import Function, link, reached_from
from sassperf.readers.overlap import overlap
from sassperf.readers.piece import Piece
from sassperf.readers.profiles.container import Module
from sassperf.readers.profiles.images import unloaded
from sassperf.readers.selection import Selection

_KERNELS_HELD = 64
_TOOL_SECONDS = 120.0
"""Each run is for one function, and nvdisasm is known to hang on some loaded images."""


class Code(NamedTuple):
    piece: Piece
    functions: Mapping[int, range]
    """By the device address at which it starts, each function's addresses in the piece."""


class Modules:
    def __init__(self, folder: Path, selection: Selection) -> None:
        self._folder = folder
        self._input = selection.input
        seconds = min(selection.options.tool_seconds, _TOOL_SECONDS)
        self._options = replace(selection.options, kernel=None, archs=(), tool_seconds=seconds)
        self._addresses: dict[int, dict[int, int]] = {}
        self._damage: dict[int, str] = {}
        self._kernel = lru_cache(_KERNELS_HELD)(self._read)

    def add(self, module: Module) -> None:
        self._addresses.setdefault(module.id, {}).update(module.addresses)
        if not module.cubin:
            return
        # A report of several processes uses an id again.
        self._kernel.cache_clear()
        self._damage.pop(module.id, None)
        try:
            image, addresses = unloaded(module.cubin)
        except ValueError as error:
            self._damage[module.id] = f"the cubin {error}"
        else:
            self._addresses[module.id] = addresses | module.addresses
            self._path(module.id).write_bytes(image)

    def code(self, module: int, kernel: str) -> Code | str:
        """The kernel with its callees, or why it cannot be had."""
        found = self._damage.get(module) or self._kernel(module, kernel)
        if isinstance(found, str):
            return found
        piece, functions = found
        loaded = self._addresses[module]
        return Code(
            piece, {loaded[index]: each.addresses for index, each in functions.items() if index in loaded}
        )

    def _path(self, module: int) -> Path:
        return self._folder / f"{module}.cubin"

    def _read(self, module: int, kernel: str) -> tuple[Piece, dict[int, Function]] | str:
        path = self._path(module)
        try:
            image = path.read_bytes() if path.exists() else None
            index = CubinContents(image).kernels.get(kernel) if image else None
            if image is None or index is None:
                return "the report does not hold this kernel's code"
            functions = reached_from(Elf(image), index)
        except (ValueError, IndexError):
            return "the cubin is damaged"
        selection = Selection(self._input, replace(self._options, names=frozenset({kernel})))
        readings = (
            read_cubin(path, selection) if each == index else read_function(path, each, selection)
            for each in functions
        )
        pieces = []
        for found in overlap(readings, self._options.jobs):
            if isinstance(found, InputError):
                return found.cause
            pieces.append(found)
        if len(pieces) != len(functions):
            return "nvdisasm did not print the kernel and each of its callees once"
        return (
            link(functions, dict(zip(functions, pieces, strict=True))) if pieces[1:] else pieces[0]
        ), functions
