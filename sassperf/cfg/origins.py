"""Which loads and which constants each value of a kernel comes from, through shared and local memory too."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from sassperf.cfg.definitions import Definitions, set_bits
from sassperf.cfg.offsets import Offset, Offsets
from sassperf.cfg.program import program_of
from sassperf.isa.constant_bank import bank_layout
from sassperf.isa.effects import constant_bytes
from sassperf.isa.instruction import Operation
from sassperf.isa.kernel import Kernel
from sassperf.isa.operands import ZERO, Address, Constant, Immediate, Operand, Register, RegisterOperand
from sassperf.isa.properties import STACK_POINTER, bytes_per_lane, opcodes, semantic_of, space_of

WORD = 4
_LONGEST_PACKING = 200
_Value = tuple[int, Register | int]
"""An instruction with a register that it writes, or with a number for a word that it stores or reloads."""


class Source(NamedTuple):
    """A load from global memory, which has no bank, or `size` bytes of a constant bank."""

    instruction: int
    bank: int | None = None
    offset: Offset = Offset()
    size: int = 0


class Origins:
    """Sets of sources are integers, with a bit for each of `sources`."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.program, self.layout = kernel, program_of(kernel), bank_layout(kernel)
        self.definitions = Definitions(self.program)
        self.offsets = Offsets(self.definitions, self.layout)
        self.sources: list[Source] = []
        self._inputs: dict[_Value, list[tuple[_Value, bool]]] = {}
        """Each with whether its bits carry over, rather than only decide."""
        self._deciding: dict[_Value, int] = defaultdict(int)
        self._carried: dict[_Value, int] = defaultdict(int)
        self._cells: dict[str | None, dict[int | None, list[_Value]]] = defaultdict(lambda: defaultdict(list))
        self._from_shared: tuple[list[_Value], list[_Value]] = [], []
        self._passed: dict[_Value, int] = {}
        """The sources that a load from shared memory lets through."""
        operations = self.definitions.operations
        for index in self.definitions.block_of:
            if semantic_of(operations[index]) in ("store", "atomic", "async_copy"):
                self._add_store(index)
        self._shared_starts = sorted(start or 0 for start in self._cells["shared"])
        for index in self.definitions.block_of:
            self._add_results(index)
        # Arrays in shared memory are hard to tell apart, so floats are not followed through it: first those
        # that are known without it, and then, from stores of another width, those that it has shown.
        for values in self._from_shared:
            self._solve()
            self._passed.update(dict.fromkeys(values, ~self.read_by("floating", "mma")))
        self._solve()
        pointers = (self.layout.parameter_pointer, self.layout.bank_pointer)
        self.parameter_pointers = sum(
            1 << place
            for place, each in enumerate(self.sources)
            if each.bank == 0 and each.offset.start in pointers and not each.offset.step
        )
        """The reads of the generic address of the parameters."""

    def deciding(self, index: int, registers: Iterable[Register]) -> int:
        """All that these registers depend on, where the instruction reads them."""
        return self._union(self._deciding, index, registers)

    def carried(self, index: int, registers: Iterable[Register]) -> int:
        """Only that which has passed no comparison, and no conversion to a float."""
        return self._union(self._carried, index, registers)

    def read_by(self, *classes: str) -> int:
        """The sources whose own bits reach an opcode of these classes."""
        bits, definitions = 0, self.definitions
        for index in definitions.block_of:
            if definitions.operations[index].opcode in opcodes(*classes):
                bits |= self.carried(index, definitions.effects[index].reads)
        return bits

    def listed(self, bits: int) -> list[Source]:
        return [self.sources[place] for place in set_bits(bits)]

    def address_of(self, index: int, space: str | None = None) -> list[Register]:
        """The registers of its addresses. An asynchronous copy has a `shared` one and a `global` one."""
        operation, effects = self.definitions.operations[index], self.definitions.effects[index]
        addresses = [each for each in operation.operands if isinstance(each, Address)]
        if space and semantic_of(operation) == "async_copy":
            addresses = addresses[:1] if space == "shared" else addresses[1:]
        if semantic_of(operation) in ("tensor_load", "tensor_store", "bulk_load", "bulk_store") and not space:
            return [each for each in effects.reads if each.file == "UR"]
        # The upper half of a pointer has the origins of the lower.
        return [register for each in addresses for register in (each.base, each.uniform) if register]

    def through_parameters(self, index: int) -> list[Offset]:
        """Where in constant bank 0 an instruction's last address may point."""
        operands = self.definitions.operations[index].operands
        address = next((each for each in reversed(operands) if isinstance(each, Address)), Address())
        registers = list(filter(None, (address.base, address.uniform)))
        values = [
            each for each in self._values(index, registers) if self._carried[each] & self.parameter_pointers
        ]
        whole = [self.offsets.of(index, address)] if values else []
        if len(registers) > 1:
            return whole
        return [self.offsets.written_by(writer).plus(Offset(address.offset, 0)) for writer, _ in values]

    def bytes_read(self, source: Source, parameter: int) -> Iterator[int]:
        """The offsets in bank 0 that it may read of a parameter. An index stays within its own parameter."""
        parameters = self.kernel.resources.parameters
        (first, size), (start, step, falls) = parameters[parameter], source.offset
        places: Iterable[int] = [start]
        if step:
            # `items[i - 1]` starts before its parameter.
            is_own = first - step <= start < first + size or start < parameters[0][0] - step
            lowest = first + (start - first) % step if falls or start < first else start
            places = range(lowest, first + size, step) if is_own else ()
        return (
            at for place in places for at in range(max(place, first), min(place + source.size, first + size))
        )

    def _union(self, sets: dict[_Value, int], index: int, registers: Iterable[Register]) -> int:
        bits = 0
        for value in self._values(index, registers):
            bits |= sets.get(value, 0)
        return bits

    def _values(self, index: int, registers: Iterable[Register]) -> Iterator[_Value]:
        return ((writer, each) for each in registers for writer in self.definitions.reaching(index, each))

    def _new_source(self, source: Source, values: Iterable[_Value]) -> None:
        for value in values:
            self._deciding[value] |= 1 << len(self.sources)
            self._carried[value] |= 1 << len(self.sources)
        self.sources.append(source)

    def _cell(self, index: int, word: int) -> int | None:
        """A place in shared memory goes by its address's constant part. None is anywhere on the stack."""
        operation = self.definitions.operations[index]
        address = next((each for each in operation.operands if isinstance(each, Address)), Address())
        if space_of(operation) == "local":
            return address.offset + WORD * word if address.base == STACK_POINTER else None
        return self.offsets.of(index, address).start + WORD * word

    def _add_store(self, index: int) -> None:
        operation, effects = self.definitions.operations[index], self.definitions.effects[index]
        if semantic_of(operation) == "async_copy":
            self._new_source(Source(index), [(index, 0)])
            self._cells["shared"][self._cell(index, 0)].append((index, 0))
        elif (space := space_of(operation)) in ("shared", "local"):
            data = (number for slot in effects.slots if slot.slot for number in slot.registers)
            for word, number in enumerate(data):
                self._inputs[index, word] = [
                    (each, True) for each in self._values(index, [Register("R", number)])
                ]
                self._cells[space][self._cell(index, word)].append((index, word))

    def _stored(self, index: int, word: int) -> list[_Value]:
        """What a load may find. An array in shared memory is taken to reach up to the next that is stored."""
        cells, cell = self._cells[space_of(self.definitions.operations[index])], self._cell(index, word)
        if cell is None:
            return [value for values in cells.values() for value in values]
        if cells is self._cells["local"]:
            return cells.get(cell, []) + cells.get(None, [])
        starts = self._shared_starts
        return cells[starts[max(bisect_right(starts, cell) - 1, 0)]] if starts else []

    def _add_reload(self, result: _Value, word: int) -> None:
        operations, index = self.definitions.operations, result[0]
        if space_of(operations[index]) == "local":
            self._inputs[result] = [(each, True) for each in self._stored(index, word)]
            return
        parts = (index, -1 - 2 * word), (index, -2 - 2 * word)
        for other_width, part in enumerate(parts):
            self._inputs[part], self._passed[part] = [], 0
            self._from_shared[other_width].append(part)
        for each in self._stored(index, word):
            self._inputs[
                parts[bytes_per_lane(operations[each[0]]) != bytes_per_lane(operations[index])]
            ].append((each, True))
        self._inputs[result] = [(each, True) for each in parts]

    def _add_results(self, index: int) -> None:
        operation, effects = self.definitions.operations[index], self.definitions.effects[index]
        semantic, results = semantic_of(operation), [(index, each) for each in effects.writes]
        is_access = semantic in ("load", "atomic")
        for constant in (each for each in operation.operands if isinstance(each, Constant)):
            offset, size = self.offsets.of(index, constant), constant_bytes(operation, constant)
            bank = constant.bank if isinstance(constant.bank, int) else -1
            if size > WORD and len(results) * WORD == size and semantic in ("load_constant", "move"):
                for word, result in enumerate(results):
                    self._new_source(Source(index, bank, offset.plus(Offset(WORD * word, 0)), WORD), [result])
            else:
                self._new_source(Source(index, bank, offset, size), results)
        if is_access and space_of(operation) in ("shared", "local"):
            for word, result in enumerate(each for each in results if each[1].file == "R"):
                self._add_reload(result, word)
        elif is_access:
            # Its predicate only tells whether the address was of the right space.
            data = [each for each in results if each[1].file == "R"]
            self._new_source(Source(index, size=bytes_per_lane(operation)), data)
        elif permuted_bytes(operation, range(WORD)):
            inputs = [(each, True) for each in self._picked(index, range(WORD))]
            self._inputs.update(dict.fromkeys(results, inputs))
        elif semantic not in ("mma", "load_constant") and not _tests_for_special(operation):
            converts = operation.opcode in opcodes("int_to_float")
            inputs = [
                (each, not converts and register.file in ("R", "UR"))
                for register in effects.reads
                for each in self._values(index, [register])
            ]
            # A shuffle's predicate only tells whether the other lane exists.
            own = results[-1:] if semantic == "shuffle" else results
            self._inputs.update(dict.fromkeys(own, inputs))

    def _picked(self, index: int, wanted: Iterable[int]) -> Iterator[_Value]:
        """What a PRMT takes these bytes from. The compiler packs flags and 16-bit data into one register."""
        for operand, picked in permuted_bytes(self.definitions.operations[index], wanted):
            for writer, register in self._values(
                index, [operand.register] if isinstance(operand, RegisterOperand) else []
            ):
                operation = self.definitions.operations[writer]
                is_near = index - _LONGEST_PACKING < writer < index
                if (
                    is_near
                    and permuted_bytes(operation, picked)
                    and not isinstance(operation.operands[-1], Constant)
                ):
                    yield from self._picked(writer, picked)
                else:
                    yield writer, register

    def _solve(self) -> None:
        order = {index: place for place, index in enumerate(self.definitions.block_of)}
        values = sorted(self._inputs.items(), key=lambda each: order[each[0][0]])
        deciding, carried, changed = self._deciding, self._carried, True
        while changed:
            changed = False
            for value, inputs in values:
                before = decided, kept = deciding[value], carried[value]
                for each, carries in inputs:
                    decided |= deciding[each]
                    if carries:
                        kept |= carried[each]
                if (passed := self._passed.get(value)) is not None:
                    decided, kept = decided & passed, kept & passed
                if (decided, kept) != before:
                    deciding[value], carried[value], changed = decided, kept, True


def permuted_bytes(operation: Operation, wanted: Iterable[int]) -> list[tuple[Operand, set[int]]]:
    """For a PRMT with a fixed selector: the bytes of each source that give these bytes of its result."""
    if semantic_of(operation) != "permute" or not isinstance(selector := operation.operands[2], Immediate):
        return []
    picked = [int(selector.value) >> 4 * byte & 7 for byte in wanted]
    sides = enumerate(operation.operands[1::2])
    return [(each, own) for side, each in sides if (own := {n % WORD for n in picked if n // WORD == side})]


def _tests_for_special(operation: Operation) -> bool:
    """A test for NaN or infinity goes the same way on all ordinary data."""
    numbers = (each.value for each in operation.operands if isinstance(each, Immediate))
    is_special = (
        "NAN" in operation.modifiers
        or "NUM" in operation.modifiers
        or any(abs(each) == inf for each in numbers)
    )
    # It may be combined with another comparison.
    last = operation.operands[-1] if operation.operands else None
    is_alone = isinstance(last, RegisterOperand) and last.register.number == ZERO
    return semantic_of(operation) == "float_compare" and is_special and is_alone
