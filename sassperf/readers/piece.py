"""One kernel's text, cut from its input but not yet parsed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from sassperf.errors import InputError
from sassperf.isa.instruction import Instruction
from sassperf.isa.kernel import UNNAMED, Kernel, Resources, barriers_named
from sassperf.isa.launch import Launch, Variable
from sassperf.readers import limits
from sassperf.readers.arguments import misfit, misfit_variables
from sassperf.readers.problems import WITHHELD


class Origin(NamedTuple):
    """Where a launch is written down."""

    input: str
    label: str

    def error(self, cause: str, kernel: str, kind: type[InputError] = InputError) -> InputError:
        return kind(self.input, f"{self.label}: {cause}", kernel=kernel)


class Callee(NamedTuple):
    """A function that has a section of its own."""

    name: str
    text: str
    distance: int
    """In lines of the listing, from the kernel's text to its own."""


@dataclass(frozen=True, slots=True)
class Piece:
    """Cheap to make and to pickle, so that kernels can be picked first and parsed in any process."""

    input: str
    name: str
    arch: str | None
    text: str
    reader: Callable[["Piece"], tuple[Instruction, ...]]
    """The dialect's function that parses `text`."""
    first_line: int | None = None
    """The line of the user's listing on which `text` starts; None if a tool printed it for us."""
    resources: Resources = field(default_factory=Resources)
    compiler: str | None = None
    metadata: tuple[tuple[str, str], ...] = ()
    lists_parameters: bool = False
    """Whether `resources.parameters` is empty only for a kernel that takes none."""
    constants: tuple[tuple[int, bytes], ...] = ()
    jump_targets: tuple[tuple[int, tuple[int, ...]], ...] = ()
    variables: tuple[Variable, ...] = ()
    launch: Launch | None = None
    origin: Origin | None = None
    callees: tuple[Callee, ...] = ()
    private: bool = False
    """Whether messages must not quote the text."""

    def parse(self) -> Kernel | InputError:
        """The launches of one kernel share its `instructions`."""
        if self.launch is None:
            return self._parse()
        kernel = _parse_launched(replace(self, launch=None, origin=None))
        return kernel if isinstance(kernel, InputError) else replace(kernel, launch=self.launch)

    def launched(self, launch: Launch, origin: Origin) -> "Piece | InputError":
        if self.lists_parameters and (cause := misfit(launch.parameters, self.resources.parameters)):
            return origin.error(cause, self.name)
        if cause := misfit_variables(launch.variables or {}, self.variables):
            return origin.error(cause, self.name)
        return replace(self, launch=launch, origin=origin)

    def _parse(self) -> Kernel | InputError:
        if len(self.text) > limits.KERNEL_CHARACTERS:
            return self.error(f"the kernel is over the limit of {limits.KERNEL_CHARACTERS:,} characters")
        try:
            instructions = self.reader(self)
        except InputError as error:
            return type(error)(error.input, WITHHELD, error.line) if self.private else error
        if not instructions:
            return self.error("the kernel has no instructions")
        has_start = self.name != UNNAMED or "/*0000*/" in self.text
        fragment = not has_start or instructions[0].address != 0
        resources = self.resources
        # So a kernel is the same whether or not its input has the count.
        if resources.barriers is not None and resources.barriers == barriers_named(instructions):
            resources = replace(resources, barriers=None)
        return Kernel(
            self.input,
            self.name,
            self.arch,
            instructions,
            resources,
            fragment,
            self.compiler,
            self.metadata,
            self.constants,
            jump_targets=self.jump_targets,
            variables=self.variables,
        )

    def line(self, index: int) -> int | None:
        """The user's line number for the line of `text` at `index`."""
        return None if self.first_line is None else self.first_line + index

    def error(self, cause: str, index: int = 0, kind: type[InputError] = InputError) -> InputError:
        return kind(self.input, cause, self.line(index), None if self.name == UNNAMED else self.name)


_parse_launched = lru_cache(maxsize=256)(Piece._parse)
