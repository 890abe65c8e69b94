"""Finds which words of a kernel's parameters reach its addresses, its tests and its loops' exits."""

from collections import defaultdict

from sassperf.cfg.origins import WORD, Origins
from sassperf.isa.kernel import Kernel
from sassperf.isa.properties import opcodes, space_of


def parameter_uses(kernel: Kernel) -> dict[int, set[str]]:
    """By offset in constant bank 0: `load`, `store`, `loop`, `test`, and `high` for a number's upper half."""
    origins = Origins(kernel)
    definitions, uses = origins.definitions, defaultdict[str, int](int)
    read_by = defaultdict[int, int](int)
    for place, source in enumerate(origins.sources):
        read_by[source.instruction] |= 1 << place
    for index, block in definitions.block_of.items():
        operation, effects = definitions.operations[index], definitions.effects[index]
        tested = origins.deciding(index, (each for each in effects.reads if each.file in ("P", "UP")))
        uses["test"] |= tested
        if space_of(operation) not in (None, "local"):
            lower = origins.address_of(index)
            upper = [each for each in effects.reads if each._replace(number=each.number - 1) in lower]
            address = lower if space_of(operation) == "shared" else lower + upper
            uses["load" if effects.writes else "store"] |= origins.carried(index, address)
        cycle = origins.program.innermost.get(block)
        leaves = cycle and (block.ending == "exit" or not cycle.blocks.issuperset(block.successors))
        if leaves and index == block.first + len(block.instructions) - 1:
            uses["loop"] |= tested
        if not {"X", "EX"}.isdisjoint(operation.modifiers):
            writers = (each for register in effects.reads for each in definitions.reaching(index, register))
            copies = (each for each in writers if definitions.operations[each].opcode in opcodes("copy"))
            for each in (index, *copies):
                uses["high"] |= read_by[each] & (origins.carried(index, effects.reads) | read_by[index])
    found: dict[int, set[str]] = defaultdict(set)
    for use, bits in uses.items():
        for source in origins.listed(bits):
            first = source.offset.start
            if source.bank == 0 and first >= origins.layout.parameters and not source.offset.step:
                for word in range(first - first % WORD, first + source.size, WORD):
                    is_odd = word % (2 * WORD)
                    found[word] |= {use} if is_odd or use != "high" else set()
                    found[word] |= {"high"} if is_odd and source.size > WORD else set()
    return {word: found[word] for word in sorted(found) if found[word]}
