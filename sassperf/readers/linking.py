"""Finds by its relocations the functions that a kernel calls in other sections, and joins a profile's."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sassperf.isa.instruction import INSTRUCTION_BYTES
from sassperf.readers.elf import Elf
from sassperf.readers.piece import Piece

_INSTRUCTION = re.compile(r"(?m)^( *+)/\*([0-9a-f]{4,8})\*/(.*+)")
_CALL = re.compile(r"\bCALL\.ABS(\S*+) `\([^;]*\)")
_LOCAL_LABEL = re.compile(r"\.L_(?:x_)?\d++")


class Function(NamedTuple):
    addresses: range
    """Those that it has once it is linked."""
    callees: Mapping[int, int]
    """By the offset of each instruction that names a function, that function's place in the symbol table."""


def reached_from(elf: Elf, kernel: int) -> dict[int, Function]:
    """The kernel, then each function that it reaches, by their places in the symbol table.

    Names do not tell them apart, as each source file has its own copy of a static function.
    """
    sections = elf.sections
    places = {each: index for index, each in enumerate(elf.symbols) if each.is_function and each.value == 0}
    functions, order, start = {}, [kernel], 0
    for index in order:
        section = sections[elf.symbols[index].section]
        named = (each for each in elf.relocations(section) if 0 < each.symbol.section < len(sections))
        callees = {each.offset: places[each.symbol] for each in named if each.symbol in places}
        functions[index] = Function(range(start, start + section.size, INSTRUCTION_BYTES), callees)
        order += [each for each in dict.fromkeys(callees.values()) if each not in order]
        start += section.size
    return functions


def link(functions: Mapping[int, Function], pieces: Mapping[int, Piece]) -> Piece:
    """One piece with all of their code, under the first one's name."""
    texts = [_placed(pieces[index].text, index, functions) for index in functions]
    return replace(pieces[next(iter(functions))], text="\n".join(texts), callees=())


def _placed(text: str, index: int, functions: Mapping[int, Function]) -> str:
    own = functions[index]

    def place(line: re.Match[str]) -> str:
        offset, rest = int(line[2], 16), line[3]
        if offset in own.callees:
            rest = _CALL.sub(rf"CALL.REL\1 {functions[own.callees[offset]].addresses.start:#x}", rest)
        return f"{line[1]}/*{own.addresses.start + offset:04x}*/{rest}"

    # Each function was disassembled alone, so each numbers its labels from 0.
    return _INSTRUCTION.sub(place, _LOCAL_LABEL.sub(rf"\g<0>_{index}", text))
