"""Finds which words of a kernel's parameters reach its addresses and its loops' exits."""

from collections import defaultdict
from collections.abc import Hashable

from sassperf.cfg.graph import BasicBlock
from sassperf.cfg.program import program_of
from sassperf.isa.constant_bank import bank_layout
from sassperf.isa.effects import effects_of
from sassperf.isa.instruction import Operation
from sassperf.isa.kernel import Kernel
from sassperf.isa.operands import Address, Constant
from sassperf.isa.properties import opcodes, space_of

_PREDICATES = ("P", "UP")
_WORDS = 1024
_ALL = (1 << _WORDS) - 1

_Sources = dict[Hashable, int]
"""By register or spill slot: a bit for each word that its value comes from, and above them one for the
word of which it is a plain copy."""


def parameter_uses(kernel: Kernel) -> dict[int, set[str]]:
    """By offset in constant bank 0: `load`, `store`, `loop`, `test`, and `high` for a number's upper half."""
    program, first = program_of(kernel), bank_layout(kernel).parameters
    uses: dict[str, int] = defaultdict(int)
    leaving: dict[BasicBlock, _Sources] = {}
    pending = set(program.blocks)
    while pending:
        for block in (each for each in program.blocks if each in pending):
            pending.remove(block)
            sources: _Sources = {}
            for earlier in (*block.predecessors, *program.callers.get(block, ())):
                for place, words in leaving.get(earlier, {}).items():
                    sources[place] = sources.get(place, 0) | words
            for instruction in block.instructions:
                _follow(instruction.operation, sources, uses, first)
            cycle = program.innermost.get(block)
            if cycle and (block.ending == "exit" or not cycle.blocks.issuperset(block.successors)):
                for condition in block.conditions:
                    uses["loop"] |= sources.get(condition.register, 0)
            if sources != leaving.get(block):
                leaving[block] = sources
                pending.update(filter(None, (*block.successors, block.callee)))
    found: dict[int, set[str]] = defaultdict(set)
    for use, words in uses.items():
        for word in range((words & _ALL).bit_length()):
            if words >> word & 1 and (use != "high" or word % 2):
                found[first + 4 * word].add(use)
    return dict(sorted(found.items()))


def _follow(operation: Operation, sources: _Sources, uses: dict[str, int], first: int) -> None:
    effects = effects_of(operation)
    address = next((each for each in operation.operands if isinstance(each, Address)), None)
    constants = (each for each in operation.operands if isinstance(each, Constant) and each.bank == 0)
    word = next(((each.offset - first) // 4 for each in constants), -1)
    own = (1 | 1 << _WORDS) << word if 0 <= word < _WORDS - 4 else 0
    read, tested = own, 0
    for register in effects.reads:
        if register.file in _PREDICATES:
            tested |= sources.get(register, 0)
        else:
            read |= sources.get(register, 0)
    uses["test"] |= tested
    results = {each: (read | tested * (each.file in _PREDICATES)) & _ALL for each in effects.writes}
    if address and space_of(operation) == "local":
        data = (each for each in effects.reads if each.file == "R" and each != address.base)
        sources |= {address.offset + 4 * n: sources.get(each, 0) for n, each in enumerate(data)}
        results = {each: sources.get(address.offset + 4 * n, 0) for n, each in enumerate(effects.writes)}
    elif address:
        for register in filter(None, (address.base, address.uniform)):
            uses["load" if effects.writes else "store"] |= sources.get(register, 0)
        results = dict.fromkeys(effects.writes, 0)
    elif operation.opcode in opcodes("copy") or operation.mnemonic.startswith("IMAD.MOV"):
        results = {each: own << n or read for n, each in enumerate(effects.writes)}
    elif not {"X", "EX"}.isdisjoint(operation.modifiers):
        uses["high"] |= read >> _WORDS
    for register, words in results.items():
        if words := words | (sources.get(register, 0) if effects.guarded else 0):
            sources[register] = words
        else:
            sources.pop(register, None)
