"""Assembles for sm_90 by example: it takes an instruction that the compiler made, and patches its operands.

It knows where fields may lie, but no opcode. Always check what it makes with a disassembler.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from sassperf.errors import SassperfError
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import INSTRUCTION_BYTES, Control, Instruction


class AssemblyError(SassperfError):
    """An instruction has no example to go by, or did not come out as it was written."""


class Field(NamedTuple):
    start: int
    width: int

    def put(self, word: int, value: int) -> int:
        mask = (1 << self.width) - 1
        return word & ~(mask << self.start) | (value & mask) << self.start


class Value(NamedTuple):
    kind: str
    """A register file, or `#` for an immediate."""
    number: int


Values = tuple[Value, ...]

_PREDICATES = [Field(start, 3) for start in (81, 84, 87, 77, 68)]
_CANDIDATES = {
    "R": [Field(start, 8) for start in (16, 24, 32, 64)],
    "UR": [Field(start, 6) for start in (16, 24, 32, 64)],
    "P": _PREDICATES,
    "UP": _PREDICATES,
    "#": [Field(32, 32), Field(40, 24), Field(72, 8), Field(38, 16), Field(38, 6), Field(72, 3)],
}
_CONSTANT_REGISTERS = {"RZ": 255, "URZ": 63, "PT": 7, "UPT": 7}
_GUARD = Field(12, 4)
_CONTROL = Field(105, 17)
_REUSE = Field(122, 6)
_NO_SCOREBOARD = 7
_MOST_EXAMPLES = 300

_LISTED = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(.*?) ?;.*0x([0-9a-f]{16}).*\n.*?0x([0-9a-f]{16})")
_OPERAND = re.compile(r"(?<![\w.])(?:(U?[RP])(\d+|[ZT])|-?0x[0-9a-f]+)(?!\w)")
_GUARDED = re.compile(r"^@(!?)U?P(.) ")
_ADDRESS_WITHOUT_OFFSET = re.compile(r"(\[[^]+]*R[^]+]*)\](?!\[)")


def listed(listing: str) -> Iterable[tuple[str, int]]:
    """The text and the 128-bit word of each instruction."""
    return ((text, int(high + low, 16)) for text, low, high in _LISTED.findall(listing))


class Assembler:
    def __init__(self, listings: Iterable[str]) -> None:
        self._examples: dict[str, dict[Values, int]] = defaultdict(dict)
        self._patched = cache(self._patch)
        for text, word in dict(each for listing in listings for each in listed(listing)).items():
            form, values = _split(text)
            if len(self._examples[form]) < _MOST_EXAMPLES:
                self._examples[form][values] = word

    def assemble(self, instructions: Iterable[Instruction]) -> bytes:
        return b"".join(self._word(each).to_bytes(INSTRUCTION_BYTES, "little") for each in instructions)

    def _word(self, instruction: Instruction) -> int:
        operation = instruction.operation
        if instruction.target is not None:
            word = _aimed(next(iter(self._examples_of(operation.text).values())), instruction)
        else:
            word = self._patched(operation.text)
        word = _GUARD.put(word, _guard_bits(operation.text))
        word = _REUSE.put(word, sum(read.reuse << read.slot for read in effects_of(operation).slots))
        return _CONTROL.put(word, _control_bits(instruction.control or Control()))

    def _examples_of(self, text: str) -> dict[Values, int]:
        examples = self._examples.get(_split(text)[0])
        if not examples:
            raise AssemblyError(f"no listing has an instruction like '{text}'; add one to container.cu")
        return examples

    def _patch(self, text: str) -> int:
        """An operand whose field is not found must already have its value in some example."""
        examples = self._examples_of(text)
        values = _split(text)[1]
        fields = _fields(examples)
        for old, word in examples.items():
            if all(field or was == new for field, was, new in zip(fields, old, values, strict=True)):
                for field, new in zip(fields, values, strict=True):
                    word = field.put(word, new.number) if field else word
                return word
        raise AssemblyError(f"the examples do not show where the operands of '{text}' go")


def _split(text: str) -> tuple[str, Values]:
    """The form of an instruction, which is its text with the operands' numbers taken out, and those."""
    text = _GUARDED.sub("", text).replace(".reuse", "")
    text = _ADDRESS_WITHOUT_OFFSET.sub(r"\1+0x0]", text)
    values = tuple(map(_value, _OPERAND.finditer(text)))
    return _OPERAND.sub(lambda match: _value(match).kind, text), values


def _value(match: re.Match[str]) -> Value:
    if match[1] is None:
        return Value("#", int(match[0], 16))
    return Value(match[1], int(match[2]) if match[2].isdigit() else _CONSTANT_REGISTERS[match[0]])


def _fields(examples: dict[Values, int]) -> list[Field | None]:
    """For each operand, the first free field that holds its value in every example."""
    fields: list[Field | None] = []
    for position, (kind, _) in enumerate(next(iter(examples))):
        fitting = (
            field
            for field in _CANDIDATES[kind]
            if field not in fields
            and all(field.put(word, values[position].number) == word for values, word in examples.items())
        )
        fields.append(next(fitting, None))
    return fields


def _aimed(word: int, instruction: Instruction) -> int:
    """Targets are counted from the next instruction: in bytes by BSSY, in words of four bytes by BRA."""
    assert instruction.target is not None
    distance = instruction.target - instruction.address - INSTRUCTION_BYTES
    if instruction.operation.opcode == "BSSY":
        return Field(32, 32).put(Field(16, 4).put(word, 0), distance)
    return Field(34, 48).put(Field(16, 8).put(word, distance >> 2), distance >> 10)


def _guard_bits(text: str) -> int:
    guard = _GUARDED.match(text)
    if guard is None:
        return _CONSTANT_REGISTERS["PT"]
    return bool(guard[1]) << 3 | (_CONSTANT_REGISTERS["PT"] if guard[2] == "T" else int(guard[2]))


def _control_bits(control: Control) -> int:
    write, read = (
        _NO_SCOREBOARD if number is None else number
        for number in (control.write_scoreboard, control.read_scoreboard)
    )
    return control.stall | (not control.yields) << 4 | write << 5 | read << 8 | control.wait_mask << 11
