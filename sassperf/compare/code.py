"""A kernel as one line of a baseline's companion file: SASS text, control words, resources and constants.

This is a stored format. Nothing in it comes from the model, so every later release can estimate it again.
"""

import json
from dataclasses import fields, replace
from typing import Any

import msgspec
from msgspec import Struct

from sassperf.isa.instruction import Instruction, SourceLine
from sassperf.isa.kernel import Kernel, Resources
from sassperf.isa.launch import Counts, Device, Launch
from sassperf.readers.controls import parse_control
from sassperf.readers.operations import parse_operation
from sassperf.readers.parameter_format import Parameter, argument_of, parameter_of

_Row = tuple[int, str | None, str, int | None, tuple[SourceLine, ...]]
"""An instruction's address, control word, text, branch target and source lines."""


class _Record(Struct, kw_only=True, omit_defaults=True, frozen=True):
    arch: str | None = None
    fragment: bool = False
    resources: dict[str, Any] = {}
    """The fields of Resources that are known."""
    metadata: tuple[tuple[str, str], ...] | None = None
    constants: tuple[tuple[int, bytes], ...] | None = None
    jump_targets: tuple[tuple[int, tuple[int, ...]], ...] | None = None
    counts: Counts | None = None
    """A profiler's, which hold for this code only."""
    instructions: tuple[_Row, ...]


class StoredLaunch(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, frozen=True):
    """Written as in a launch file."""

    name: str | None = None
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    cluster: tuple[int, int, int] | None = None
    dynamic_shared: int = 0
    parameters: tuple[Parameter, ...] | None = None
    device: Device | None = None
    """That of a profile."""

    def __post_init__(self) -> None:
        if min(*self.grid, *self.block, *(self.cluster or ())) < 1 or self.dynamic_shared < 0:
            raise ValueError("a launch needs sizes above 0")

    @classmethod
    def of(cls, launch: Launch) -> "StoredLaunch":
        return cls(
            name=launch.name,
            grid=launch.grid,
            block=launch.block,
            cluster=None if launch.cluster == (1, 1, 1) else launch.cluster,
            dynamic_shared=launch.dynamic_shared,
            parameters=None if launch.parameters is None else tuple(map(parameter_of, launch.parameters)),
            device=launch.device,
        )

    def launch(self) -> Launch:
        arguments = None if self.parameters is None else tuple(map(argument_of, self.parameters))
        cluster = self.cluster or (1, 1, 1)
        return Launch(
            self.grid, self.block, cluster, self.dynamic_shared, arguments, self.name, device=self.device
        )


def record_of(kernel: Kernel) -> bytes:
    """Without its name and launch, so that a renamed kernel, and each launch of one, has the same record."""
    resources = {field.name: getattr(kernel.resources, field.name) for field in fields(Resources)}
    record = _Record(
        arch=kernel.arch,
        fragment=kernel.fragment,
        resources={name: each for name, each in resources.items() if each not in (None, ())},
        metadata=kernel.metadata or None,
        constants=kernel.constants or None,
        jump_targets=kernel.jump_targets or None,
        counts=kernel.launch.counts if kernel.launch else None,
        instructions=tuple(
            (
                each.address,
                str(each.control) if each.control else None,
                each.operation.text,
                each.target,
                tuple(SourceLine(file_name(file), line) for file, line in each.sources),
            )
            for each in kernel.instructions
        ),
    )
    # The standard encoder also takes names that are not UTF-8, and its bytes are those of the first version.
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode() + b"\n"


def kernel_of(record: bytes, name: str, input: str, launch: StoredLaunch | None = None) -> Kernel:
    stored = msgspec.convert(json.loads(record), _Record, str_keys=True)
    instructions = tuple(
        Instruction(
            address, parse_operation(text), parse_control(word) if word else None, target, None, lines
        )
        for address, word, text, target, lines in stored.instructions
    )
    return Kernel(
        input,
        name,
        stored.arch,
        instructions,
        msgspec.convert(stored.resources, Resources),
        stored.fragment,
        metadata=stored.metadata or (),
        constants=stored.constants or (),
        jump_targets=stored.jump_targets or (),
        launch=replace(launch.launch(), counts=stored.counts) if launch else None,
    )


def file_name(path: str) -> str:
    """Without its folder, which differs from machine to machine, whichever system wrote the path."""
    return path.replace("\\", "/").rpartition("/")[2]
