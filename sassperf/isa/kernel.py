"""A kernel, as read from any kind of input."""

from dataclasses import dataclass
from itertools import chain

from sassperf.isa.instruction import Instruction
from sassperf.isa.launch import Launch, Variable
from sassperf.isa.operands import Immediate, Operand
from sassperf.isa.properties import opcodes

Block = tuple[int, int, int]

UNNAMED = "fragment"
"""The name of code that has no heading."""
_BARRIERS = 16
_CLOSING_OPCODES = frozenset({"NOP", "BRA", "BRX", "BRXU", "JMP", "JMX", "EXIT", "RET", "BPT"})


@dataclass(frozen=True, slots=True)
class Resources:
    """What the input says of a kernel's launch. None is unknown."""

    registers: int | None = None
    static_shared: int | None = None
    dynamic_shared: int | None = None
    required_block: Block | None = None
    max_threads: int | None = None
    cluster: int | None = None
    parameters: tuple[tuple[int, int], ...] = ()
    """Each parameter's offset in constant bank 0, and its size in bytes."""
    tensor_memory: int | None = None
    """The columns of tensor memory that a block allocates."""
    barriers: int | None = None
    """The named barriers that a block claims. A kernel has it only where its code suggests another number."""
    cluster_shape: Block | None = None
    """Where the cluster does not lie along x."""
    grid_of_clusters: bool | None = None
    """Whether a launch's grid counts clusters, as with `__block_size__`."""


@dataclass(frozen=True, slots=True)
class Kernel:
    input: str
    name: str
    """Spelt as in the input."""
    arch: str | None
    """As the input names it, such as `sm_90a`; None where it does not say."""
    instructions: tuple[Instruction, ...]
    resources: Resources = Resources()
    fragment: bool = False
    """The text starts in the middle of a kernel, so no register's value is known."""
    compiler: str | None = None
    """The compiler and its version, where sassperf ran it."""
    metadata: tuple[tuple[str, str], ...] = ()
    """Launch metadata that tells kernels of one name apart, such as Triton's `num_stages`."""
    constants: tuple[tuple[int, bytes], ...] = ()
    """Each constant bank that the cubin fills, with its content from offset 0. Jump tables are among them."""
    launch: Launch | None = None
    """Where the input is a launch file or a profile."""
    jump_targets: tuple[tuple[int, tuple[int, ...]], ...] = ()
    """Each indirect branch's address, with the addresses that it can go to, where the cubin lists them."""
    variables: tuple[Variable, ...] = ()

    @property
    def barriers(self) -> int:
        known = self.resources.barriers
        return barriers_named(self.instructions) if known is None else known

    @property
    def is_cut_off(self) -> bool:
        """Whether a listing that starts as a whole kernel stops where the code goes on."""
        if self.fragment or self.name == UNNAMED or not self.instructions:
            return False
        last = self.instructions[-1]
        if last.operation.guard or last.operation.opcode not in _CLOSING_OPCODES:
            return True
        leaving = (each for each in self.instructions if each.target and each.target > last.address)
        return any(each.operation.opcode == "BRA" for each in leaving)


def barriers_named(instructions: tuple[Instruction, ...]) -> int:
    """Up to the highest number that the code names; all of them if a number is in a register."""
    barrier = opcodes("barrier")
    named = {each.operation.operands[:1] for each in instructions if each.operation.opcode in barrier}
    return max(map(_barriers_up_to, chain(*named)), default=0)


def _barriers_up_to(number: Operand) -> int:
    if isinstance(number, Immediate) and 0 <= number.value < _BARRIERS:
        return int(number.value) + 1
    return _BARRIERS
