"""Appends to a kernel the functions that it calls by name, as `-rdc` and `-G` builds have them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sassperf.isa.instruction import INSTRUCTION_BYTES, Instruction
from sassperf.readers.assembly import read_assembly
from sassperf.readers.operations import parse_operation
from sassperf.readers.piece import Callee, Piece

_CALL = re.compile(r"CALL\.ABS(\S*+) `\(([^;`\n]*)\)")


def with_callees(pieces: Sequence[Piece], functions: Sequence[Piece]) -> list[Piece]:
    """Each source file has its own copy of a static function, so a name that is there twice tells nothing."""
    counts = Counter(each.name for each in functions)
    named = {each.name: each for each in functions if counts[each.name] == 1}
    return [_linked(piece, named) if named else piece for piece in pieces]


def _linked(piece: Piece, functions: Mapping[str, Piece]) -> Piece:
    reached, order = {piece.name}, [piece]
    for caller in order:
        for _, name in _CALL.findall(caller.text):
            if name in functions and name not in reached:
                reached.add(name)
                order.append(functions[name])
    if len(order) == 1:
        return piece
    start = piece.first_line or 0
    callees = tuple(Callee(each.name, each.text, (each.first_line or 0) - start) for each in order[1:])
    return replace(piece, callees=callees, reader=read_with_callees)


def read_with_callees(piece: Piece) -> tuple[Instruction, ...]:
    code, starts = list(read_assembly(piece)), {}
    for name, text, distance in piece.callees:
        starts[name] = start = code[-1].address + INSTRUCTION_BYTES if code else 0
        own = read_assembly(replace(piece, name=name, text=text, first_line=piece.line(distance)))
        code += (_moved(each, start) for each in own)
    return tuple(_resolved(each, starts) for each in code) if starts else tuple(code)


def _moved(instruction: Instruction, distance: int) -> Instruction:
    moved = instruction._replace(address=instruction.address + distance)
    if moved.target is None:
        return moved
    text, target = moved.operation.text, moved.target + distance
    return moved._replace(operation=parse_operation(f"{text[: text.rindex('0x')]}{target:#x}"), target=target)


def _resolved(instruction: Instruction, starts: Mapping[str, int]) -> Instruction:
    call = _CALL.search(instruction.operation.text)
    if not call or call[2] not in starts:
        return instruction
    text = f"{call.string[: call.start()]}CALL.REL{call[1]} {starts[call[2]]:#x}"
    return instruction._replace(operation=parse_operation(text), target=starts[call[2]])
