"""Which buffers' contents can reach a branch, a loop's bound or an address, and which a kernel may write."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import heappop, heappush
from typing import NamedTuple

from sassperf.cfg.graph import BasicBlock
from sassperf.cfg.origins import Origins, Source
from sassperf.isa.instruction import Operation
from sassperf.isa.kernel import Kernel
from sassperf.isa.launch import POINTER_BYTES, Argument, Buffer, Launch, Structure
from sassperf.isa.operands import Constant
from sassperf.isa.properties import opcodes, semantic_of, space_of, traits_of
from sassperf.readers.arguments import variable_named

Place = tuple[int, int]
"""A parameter's index, and the offset in it of a word that may be a pointer."""

_STORES = ("store", "atomic", "tensor_store", "bulk_store")
_LOADS = ("load", "async_copy", "tensor_load", "bulk_load")


class Target(NamedTuple):
    """What an address may be made from. Only a launch tells which of the places are pointers."""

    places: frozenset[Place] = frozenset()
    variables: frozenset[str] = frozenset()
    loaded: bool = False
    """Whether a loaded value is part of it: an index, or the pointer itself."""


class DataUses(NamedTuple):
    steering: Target
    """Whose contents decide paths or addresses."""
    stores: frozenset[Target]
    """What each store's address is made from."""
    loads: frozenset[Target]


def data_uses(kernel: Kernel) -> DataUses:
    return uses_of(Origins(kernel))


def with_needed_contents(kernel: Kernel, launch: Launch) -> Launch:
    """Without the contents that only feed arithmetic."""
    places, names, _ = data_uses(kernel).steering

    def kept(index: int, offset: int, part: Buffer) -> Buffer:
        return part if (index, offset) in places else replace(part, contents=None)

    def argument(index: int, given: Argument) -> Argument:
        if isinstance(given, Structure):
            parts = (
                (at, kept(index, at, part) if isinstance(part, Buffer) else part) for at, part in given.parts
            )
            return Structure(given.size, tuple(parts))
        return kept(index, 0, given) if isinstance(given, Buffer) else given

    needed = [each for each in kernel.variables if each.name in names]
    variables = {
        name: each for name, each in (launch.variables or {}).items() if variable_named(name, needed)
    }
    parameters = launch.parameters and tuple(argument(*each) for each in enumerate(launch.parameters))
    return replace(launch, parameters=parameters, variables=variables or None)


def uses_of(origins: Origins) -> DataUses:
    """The maths library branches on its arguments. Such branches over mere arithmetic do not count."""
    definitions = origins.definitions
    strong, weak, floating = 0, 0, origins.read_by("floating", "mma", "int_to_float")
    for index in definitions.block_of:
        operation, reads = definitions.operations[index], definitions.effects[index].reads
        semantic = semantic_of(operation)
        if operation.opcode in opcodes("float_select") and all(each.file == "P" for each in reads):
            floating |= origins.deciding(index, reads)  # A bool becomes a float.
        if semantic in _LOADS + _STORES:
            predicates = [each for each in reads if each.file in ("P", "UP")]
            lanes, bits = (
                origins.deciding(index, predicates),
                origins.deciding(index, origins.address_of(index)),
            )
            # Fewer lanes in shared memory change little, as where a running maximum is kept.
            bits, weak = bits & ~lanes if space_of(operation) == "shared" else bits | lanes, weak | lanes
            strong, weak = (strong | bits, weak) if _is_traffic(origins, index) else (strong, weak | bits)
        indices = [each.index for each in operation.operands if isinstance(each, Constant) and each.index]
        strong |= origins.deciding(index, indices)
    bases, in_own_maps = _maps_in_memory(origins)
    weak |= in_own_maps
    for block in origins.program.blocks:
        last = block.first + len(block.instructions) - 1
        if block.conditions or block.ending == "switch":
            bits = origins.deciding(last, definitions.effects[last].reads)
            weak |= bits
            if bits & floating & ~strong and _decides_work(origins, block):
                strong |= bits
    # A double that is never compared or converted has only shared a register or an array with an index.
    doubles = origins.listed(origins.read_by("any_f64") & ~origins.read_by("float_compare", "conversion"))
    steering = set(origins.listed(strong | weak & ~floating))
    steering -= {each for each in doubles if each.bank is None and each.size == POINTER_BYTES}
    for source in (each for each in steering if each.bank is None):
        bases |= origins.carried(source.instruction, origins.address_of(source.instruction, "global"))
    places, variables, _ = _target(origins, origins.listed(bases))
    constants = {
        each.name
        for source in steering
        for each in origins.kernel.variables
        if _reads(source, each.bank, each.address, each.size)
    }
    return DataUses(
        Target(places, variables | constants), _accessed(origins, _STORES), _accessed(origins, _LOADS)
    )


def _maps_in_memory(origins: Origins) -> tuple[int, int]:
    """The origins of pointers to tensor maps that the host has made, and of what is put in the kernel's own.

    A kernel makes a map in shared memory and publishes it by exchanges, over whatever its place has held.
    """
    definitions, pointers, stored = origins.definitions, 0, 0
    operations = {index: definitions.operations[index] for index in definitions.block_of}
    copies = [
        index
        for index, each in operations.items()
        if semantic_of(each).startswith("tensor_") and not origins.through_parameters(index)
    ]
    if not (copies and any(map(_is_exchange, operations.values()))):
        for index in copies:
            pointers |= origins.carried(index, origins.address_of(index, "global")[1:])
        return pointers, 0
    for index, each in operations.items():
        if semantic_of(each) == "store" and space_of(each) == "shared":
            stored |= origins.carried(index, definitions.effects[index].reads)
    return 0, stored


def _is_exchange(operation: Operation) -> bool:
    return semantic_of(operation) == "atomic" and "exchanges" in traits_of(operation)


def _accessed(origins: Origins, semantics: tuple[str, ...]) -> frozenset[Target]:
    maps, addresses = set(), set()
    for index in origins.definitions.block_of:
        operation = origins.definitions.operations[index]
        if semantic_of(operation) in semantics and space_of(operation) not in ("shared", "local"):
            if semantic_of(operation).startswith("tensor") and (offsets := origins.through_parameters(index)):
                maps |= {Source(0, 0, each, POINTER_BYTES) for each in offsets}
            else:
                addresses.add(origins.carried(index, origins.address_of(index, "global")))
    bases = [[each] for each in maps] + [origins.listed(each) for each in addresses]
    return frozenset(_target(origins, each) for each in bases)


def _is_traffic(origins: Origins, index: int) -> bool:
    """Not an access to the stack, or to a table in the module."""
    space = space_of(origins.definitions.operations[index])
    if space in ("local", "shared") or semantic_of(origins.definitions.operations[index]) != "load":
        return space != "local"
    banks = {each.bank for each in origins.listed(origins.carried(index, origins.address_of(index)))}
    return 0 in banks or not banks - {None}


def _decides_work(origins: Origins, branch: BasicBlock) -> bool:
    """Whether it ends a loop, or has a loop or memory traffic between itself and where its sides meet."""
    cycle = origins.program.innermost.get(branch)
    if cycle and not cycle.blocks.issuperset(branch.successors):
        # A float is added by retrying a compare-and-swap, whatever its value.
        return not any(block.has(opcodes("atomic")) for block in cycle.blocks)
    loops = has_table = False
    for block in _sides(branch):
        loops |= any(each.order <= block.order for each in block.successors)
        for index in range(block.first, block.first + len(block.instructions)):
            if semantic_of(origins.definitions.operations[index]) in ("mma", *_LOADS, *_STORES):
                if _is_traffic(origins, index):
                    return True
                has_table = True
    # The range reduction of sine and cosine loops over a table.
    return loops and not has_table


def _sides(branch: BasicBlock) -> Iterator[BasicBlock]:
    waiting = sorted((each.order, each) for each in branch.successors if each.order > branch.order)
    seen, has_left = set(branch.successors), branch.ending == "exit"
    while len(waiting) > 1 or (waiting and has_left):
        _, block = heappop(waiting)
        yield block
        has_left |= not block.successors
        for each in set(block.successors) - seen:
            seen.add(each)
            if each.order > block.order:
                heappush(waiting, (each.order, each))


def _reads(source: Source, bank: int | None, start: int, size: int) -> bool:
    """Whether it reads these bytes of a bank. An index stays within the variable where it starts."""
    if source.bank != bank or bank is None:
        return False
    # The compiler may leave a variable's offset, or a subtraction, to the index.
    slack = source.offset.step * (source.offset.step > 1)
    return start - max(source.size, slack + 1) < source.offset.start < start + size or source.offset[:2] == (
        0,
        1,
    )


def _target(origins: Origins, bases: list[Source]) -> Target:
    kernel, banks = origins.kernel, dict(origins.kernel.constants)
    places, addresses = set(), []
    loads = [each for each in bases if each.bank is None]
    generic = [
        each._replace(bank=0, offset=at)
        for each in loads
        for at in origins.through_parameters(each.instruction)
    ]
    for source in bases + generic:
        if source.bank == 0:
            for number, (start, _) in enumerate(kernel.resources.parameters):
                read = origins.bytes_read(source, number)
                places |= {(number, at - start) for at in read if at % POINTER_BYTES == 0}
        elif source.bank in banks and not source.offset.step:
            addresses.append(
                int.from_bytes(banks[source.bank][source.offset.start :][:POINTER_BYTES], "little")
            )
    variables = (each for each in kernel.variables if each.bank is None)
    names = (each.name for each in variables if any(0 <= at - each.address < each.size for at in addresses))
    return Target(frozenset(places), frozenset(names), bool(loads))
