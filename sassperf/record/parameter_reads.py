"""Which bytes of its parameters a launch can read. The others hold whatever was on the host's stack."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from sassperf.cfg.graph import BasicBlock, reachable
from sassperf.cfg.offsets import Offset
from sassperf.cfg.origins import WORD, Origins, Source, permuted_bytes
from sassperf.isa.instruction import Operation
from sassperf.isa.launch import POINTER_BYTES, Sizes
from sassperf.isa.operands import Constant, Immediate, Operand, Register, RegisterOperand
from sassperf.isa.properties import bytes_per_lane, semantic_of, space_of
from sassperf.record.values import Values

# Libraries pass only this much of a tensor map, and the rest follows from it.
_MAP_BYTES = 64
_WHOLE = frozenset(range(WORD))
# The bank of the compiler's own constants.
_LITERALS = 2
_AND = 0xC0
_TAKES_MAP = ("tensor_load", "tensor_store")


class ParameterReads:
    def __init__(self, origins: Origins) -> None:
        self._origins, self._definitions = origins, origins.definitions
        self._parameters = origins.kernel.resources.parameters
        self._literals = dict(enumerate(dict(origins.kernel.constants).get(_LITERALS, b"")))
        direct = [each for each in origins.sources if each.bank == 0]
        self._reads = [(each, self._bytes(each)) for each in (*direct, *self._through_pointers())]
        self._reads = [(source, offsets) for source, offsets in self._reads if offsets]
        self._always = {at for _, offsets in self._reads for at in offsets}

    def of_launch(self, parameters: Sequence[bytes], grid: Sizes, block: Sizes) -> list[set[int]]:
        """The offsets in each parameter. Of a struct's arrays, only what this launch can reach counts."""
        read = self._always
        if any(size > POINTER_BYTES for _, size in self._parameters):
            bank = {
                at: byte
                for (start, _), value in zip(self._parameters, parameters, strict=False)
                for at, byte in enumerate(value, start)
            }
            indices = (f"{kind}_{axis}" for kind in ("block", "thread") for axis in "xyz")
            reached = self._reached(
                Values(
                    self._definitions,
                    {0: bank, _LITERALS: self._literals},
                    dict(zip(indices, grid + block, strict=True)),
                )
            )
            # A pointer or a size that this launch leaves unread is still worth knowing.
            read = reached.union(
                *(
                    read.intersection(range(at, at + size))
                    for at, size in self._parameters
                    if size <= POINTER_BYTES
                )
            )
        return [{at for at in range(size) if start + at in read} for start, size in self._parameters]

    def _reached(self, values: Values) -> set[int]:
        blocks = reachable(self._origins.program.blocks[:1], values.successors)
        read: set[int] = set()
        for source, offsets in self._reads:
            if self._definitions.block_of[source.instruction] not in blocks or offsets <= read:
                continue
            if values.may_run(source.instruction) and self._is_used(source.instruction, blocks):
                constant = next(_constants(self._definitions.operations[source.instruction]), None)
                starts = values.offsets(source.instruction, constant) if constant and constant.index else None
                if constant and starts:
                    skipped = (
                        source.offset.start - self._origins.offsets.of(source.instruction, constant).start
                    )
                    offsets = {at + skipped + n for at in starts for n in range(source.size)}
                read |= offsets
        return read

    def _is_used(self, index: int, blocks: set[BasicBlock]) -> bool:
        """The compiler may load a constant ahead of the branch that skips its use."""
        definitions = self._definitions
        if semantic_of(definitions.operations[index]) != "load_constant":
            return True
        readers = (
            each for register in definitions.effects[index].writes for each in self._readers[index, register]
        )
        return any(definitions.block_of[each] in blocks for each in readers)

    def _bytes(self, source: Source) -> set[int]:
        offsets = {at for n in range(len(self._parameters)) for at in self._origins.bytes_read(source, n)}
        if offsets and source.size == WORD and not source.offset.step % WORD:
            used = self._used_of(source)
            return {at for at in offsets if (at - source.offset.start) % WORD in used}
        return offsets

    def _through_pointers(self) -> Iterator[Source]:
        """Reads by a generic address: of a `__grid_constant__` parameter, which a tensor map is."""
        origins = self._origins
        for index in self._definitions.block_of if origins.parameter_pointers else ():
            operation = self._definitions.operations[index]
            semantic = semantic_of(operation)
            for offset in (
                origins.through_parameters(index) if space_of(operation) not in ("shared", "local") else ()
            ):
                if semantic in _TAKES_MAP:
                    yield Source(index, 0, offset, _MAP_BYTES)
                elif semantic in ("load", "async_copy"):
                    yield Source(index, 0, offset, bytes_per_lane(operation))
                elif semantic == "bulk_load":
                    yield Source(index, 0, offset._replace(step=1), 1)
        for block in origins.program.blocks if origins.parameter_pointers else ():
            if block.ending == "call" and not block.callee:
                # Code elsewhere may read any of a parameter whose address it is given.
                last = block.first + len(block.instructions) - 1
                for register in (Register("R", number) for number in range(4, 16, 2)):
                    if origins.carried(last, [register]) & origins.parameter_pointers:
                        start = origins.offsets.of(last, Constant(0, 0, register)).start
                        yield Source(last, 0, Offset(start), 1)

    def _used_of(self, source: Source) -> frozenset[int]:
        """The compiler may read a whole word for one `char` or `bool` in it, and then drop the rest."""
        operation, writes = (
            self._definitions.operations[source.instruction],
            self._definitions.effects[source.instruction].writes,
        )
        constant = next(_constants(operation), None)
        if constant is None:
            return _WHOLE
        if not _copies(operation):
            return _used_by(operation, constant)
        word = (source.offset.start - self._origins.offsets.of(source.instruction, constant).start) // WORD
        waiting, seen, used = (
            [(source.instruction, each) for each in writes[word : word + 1]],
            set[int](),
            frozenset[int](),
        )
        while waiting and used != _WHOLE:
            value = waiting.pop()
            for reader in self._readers[value] - seen:
                operation, writes = (
                    self._definitions.operations[reader],
                    self._definitions.effects[reader].writes,
                )
                if _copies(operation) and len(writes) == 1 and semantic_of(operation) != "load_constant":
                    seen.add(reader)
                    waiting.append((reader, writes[0]))
                    continue
                named = [
                    each
                    for each in operation.operands[self._definitions.effects[reader].results :]
                    if isinstance(each, RegisterOperand) and each.register == value[1]
                ]
                used = used.union(*[_used_by(operation, each) for each in named] or [_WHOLE])
        return used

    @cached_property
    def _readers(self) -> dict[tuple[int, Register], set[int]]:
        readers = defaultdict(set)
        for index in self._definitions.block_of:
            effects = self._definitions.effects[index]
            # A matrix product has hundreds of registers, and no accumulator starts as a parameter.
            is_product = semantic_of(self._definitions.operations[index]) == "mma"
            for register in set(effects.reads).difference(effects.writes if is_product else ()):
                for writer in self._definitions.reaching(index, register):
                    readers[writer, register].add(index)
        return readers


def _constants(operation: Operation) -> Iterator[Constant]:
    return (each for each in operation.operands if isinstance(each, Constant))


def _copies(operation: Operation) -> bool:
    factors = [str(getattr(each, "register", "")) for each in operation.operands[1:3]]
    is_move = semantic_of(operation) == "multiply_add" and factors == ["RZ", "RZ"]
    return is_move or semantic_of(operation) in ("move", "load_constant", "to_uniform")


def _used_by(operation: Operation, operand: Operand) -> frozenset[int]:
    """The bytes of a word that can change the operation's result."""
    semantic, rest = semantic_of(operation), [each for each in operation.operands if each is not operand]
    numbers = [each.value for each in rest if isinstance(each, Immediate) and isinstance(each.value, int)]
    suffixes, used = getattr(operand, "suffixes", ()), set[int]()
    if sides := permuted_bytes(operation, _WHOLE):
        used = {byte for source, picked in sides if source == operand for byte in picked}
    elif semantic == "logic" and len(numbers) == 2 and numbers[1] == _AND:
        used = {byte for byte in _WHOLE if numbers[0] >> 8 * byte & 0xFF}
    elif semantic == "store" and bytes_per_lane(operation) < WORD and operand is operation.operands[-1]:
        used = set(range(bytes_per_lane(operation)))
    elif "H0_H0" in suffixes or "H1_H1" in suffixes:
        used = {0, 1} if "H0_H0" in suffixes else {2, 3}
    else:
        return _WHOLE
    return frozenset(used)
