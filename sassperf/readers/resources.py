"""A kernel's resources, from the data sections of a listing that nvdisasm made."""

import re
from dataclasses import replace

from sassperf.readers.attributes import Attribute, Kind, own_shared, resources_of, words_of
from sassperf.readers.piece import Piece

_INFO = ".nv.info"
_SHARED = ".nv.shared."
_ATTRIBUTE = re.compile(r"nvinfo : EIATTR_(\w++)")
_DATA = re.compile(r"\.(word|short|byte)\s++(.*+)")
_NUMBER = re.compile(r"0x[0-9a-f]{1,8}\b")
_WIDTHS = {"word": 4, "short": 2, "byte": 1}
_FUNCTION = re.compile(r"index@\(([^@\n]*)\)")
_ZEROS = re.compile(r"\.zero\s++(\d{1,9})")
_SECTION_REGISTERS = re.compile(r"SHI_REGISTERS=(\d{1,3})")
_HEADER_CHARACTERS = 1000
_ATTRIBUTE_HEADER_BYTES = 4


class ResourceSections:
    """Collects one cubin's sections."""

    def __init__(self, linked: bool = True) -> None:
        self._linked = linked
        self._registers: dict[str, int] = {}
        self._shared: dict[str, int] = {}
        self._attributes: dict[str, list[Attribute]] = {}

    def add(self, section: str, text: str) -> None:
        if section.startswith(_SHARED):
            self._shared[section.removeprefix(_SHARED)] = sum(map(int, _ZEROS.findall(text)))
        elif section == _INFO:
            for kind, body in _bodies(text):
                if kind == Kind.REGCOUNT and (function := _FUNCTION.search(body)) and (words := _words(body)):
                    self._registers[function[1]] = words[-1]
        elif section.startswith(_INFO):
            attributes = [Attribute(kind, _words(body)) for kind, body in _bodies(text)]
            self._attributes[section.removeprefix(_INFO + ".")] = attributes

    def describe(self, piece: Piece) -> Piece:
        registers = self._registers.get(piece.name)
        if registers is None and (match := _SECTION_REGISTERS.search(piece.text, 0, _HEADER_CHARACTERS)):
            registers = int(match[1])
        if registers and not self._linked:  # The linker would add the callees' needs.
            registers = max([registers, *(self._registers.get(each.name, 0) for each in piece.callees)])
        is_listed = piece.name in self._attributes
        shared = self._shared.get(piece.name, 0 if is_listed else None)
        if shared and self._linked:
            shared = own_shared(shared, piece.arch)
        resources = resources_of(self._attributes.get(piece.name, []), registers, shared)
        return replace(piece, resources=resources, lists_parameters=is_listed)


def _bodies(text: str) -> list[tuple[Kind, str]]:
    parts = _ATTRIBUTE.split(text)
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    return [(Kind[name], body) for name, body in pairs if name in Kind.__members__]


def _words(body: str) -> tuple[int, ...]:
    """Assembles an attribute's directives. A label or a symbol counts as 0."""
    data = bytearray()
    for directive, values in _DATA.findall(body):
        width = _WIDTHS[directive]
        for number in _NUMBER.findall(values) if values.startswith("0x") else ["0"]:
            data += int(number, 16).to_bytes(4, "little")[:width]
    if len(data) <= _ATTRIBUTE_HEADER_BYTES:  # A small value stands in the header itself.
        return (int.from_bytes(data[2:], "little"),)
    return words_of(bytes(data[_ATTRIBUTE_HEADER_BYTES:]))
