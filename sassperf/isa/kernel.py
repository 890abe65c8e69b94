"""A kernel, as read from any kind of input."""

from dataclasses import dataclass

from sassperf.isa.instruction import Instruction
from sassperf.isa.launch import Launch, Variable

Block = tuple[int, int, int]

UNNAMED = "fragment"
"""The name of code that has no heading."""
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
    def is_cut_off(self) -> bool:
        """Whether a listing that starts as a whole kernel stops where the code goes on."""
        if self.fragment or self.name == UNNAMED:
            return False
        last = self.instructions[-1]
        if last.operation.guard or last.operation.opcode not in _CLOSING_OPCODES:
            return True
        leaving = (each for each in self.instructions if each.target and each.target > last.address)
        return any(each.operation.opcode == "BRA" for each in leaving)
