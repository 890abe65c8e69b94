"""What a configuration file may say.

A file may come with a stranger's repository, so no setting names a program or hands flags to one.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from sassperf.compare.settings import Budget, CheckSettings, check_codes, check_mnemonics
from sassperf.configuration.settings import FAIL_ON, Configuration
from sassperf.errors import InputError, UsageError
from sassperf.isa.launch import Argument, Caches, Indices
from sassperf.lint.settings import LintSettings, check_rules
from sassperf.machine.catalog import load_gpu
from sassperf.machine.names import parse_arch
from sassperf.options import KernelOptions, MemoryLevel
from sassperf.readers.launch_format import Size, sizes_of
from sassperf.readers.parameter_format import Memory, argument_of
from sassperf.readers.validation import explain

VERSION = 1

Value = TypeVar("Value")


def _one_of(*choices: str) -> Meta:
    return Meta(description=f"one of {', '.join(choices)}")


_Text = Annotated[str, Meta(description="a string")]
_Texts = Annotated[tuple[str, ...], Meta(description="a list of strings")]
_Count = Annotated[int, Meta(ge=1, description="a whole number from 1")]
_Percent = Annotated[float, Meta(ge=0, le=100, description="a number of percent from 0 to 100")]
_Sizes = Size | Annotated[tuple[Size, ...], Meta(min_length=1, max_length=3)]
_Parameter = bool | int | float | Memory | Literal["unknown"]
_PARAMETERS = 'a list or a table of numbers, { buffer = BYTES }, { bytes = "HEX" } or "unknown"'


class _Table(Struct, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    pass


class _Options(_Table, kw_only=True):
    arch: _Text | None = None
    gpu: _Text | None = None
    tables: _Text | None = None
    warps: _Count | None = None
    block: Annotated[_Sizes, Meta(description="threads, such as 256 or [16, 16]")] | None = None
    grid: Annotated[_Sizes, Meta(description="blocks, such as 1024 or [32, 32]")] | None = None
    cluster: Annotated[_Sizes, Meta(description="blocks, such as 2 or [2, 2]")] | None = None
    dynamic_shared: Annotated[int, Meta(ge=0, description="a whole number from 0")] | None = None
    parameters: Annotated[list[_Parameter] | dict[str, _Parameter], Meta(description=_PARAMETERS)] | None = (
        None
    )
    memory: Annotated[MemoryLevel, _one_of(*get_args(MemoryLevel))] | None = None
    caches: Annotated[Caches, _one_of(*get_args(Caches))] | None = None
    indices: Annotated[Indices, _one_of(*get_args(Indices))] | None = None


_Cycles = Annotated[float, Meta(gt=0, le=sys.float_info.max, description="a number above 0")]


class _Check(_Table, kw_only=True):
    threshold: _Percent | None = None
    max_cycles: _Cycles | None = None
    min_tensor_occupancy: _Percent | None = None
    require: _Texts = ()
    forbid: _Texts = ()
    refuse: _Texts = ()


class _Kernel(_Options, kw_only=True):
    match: _Text
    ignore: _Texts = ()
    # A struct can have only one base with fields, so those of `_Check` are repeated.
    threshold: _Percent | None = None
    max_cycles: _Cycles | None = None
    min_tensor_occupancy: _Percent | None = None
    require: _Texts = ()
    forbid: _Texts = ()
    refuse: _Texts = ()


class _Lint(_Table, kw_only=True):
    select: _Texts | None = None
    ignore: _Texts = ()
    error: _Texts = ()
    threshold: _Percent | None = None
    fail_on: Annotated[Literal["note", "warning", "error", "never"], _one_of(*FAIL_ON)] = "warning"


class _Version(Struct):
    version: _Count = VERSION


class _File(_Options, kw_only=True):
    version: int = VERSION
    lint: Annotated[_Lint, Meta(description="a table")] = msgspec.field(default_factory=_Lint)
    check: Annotated[_Check, Meta(description="a table")] = msgspec.field(default_factory=_Check)
    kernel: Annotated[tuple[_Kernel, ...], Meta(description="tables written [[kernel]]")] = ()


def configuration_of(document: Any, file: Path, prefix: str = "") -> Configuration:
    """`prefix` is what stands before each key in the file. Raises InputError."""
    try:
        if (version := _convert(document, _Version).version) > VERSION:
            raise UsageError(f"version: {version} needs a newer sassperf; this one reads version {VERSION}")
        top = _convert(document, _File)
        top = msgspec.structs.replace(top, kernel=tuple(map(_with_pattern, top.kernel)))
        kernels = {f"kernel[{number}].": each for number, each in enumerate(top.kernel, 1)}
        for key, kernel in kernels.items():
            _checked(key + "match", kernel.match, _check_pattern)
            _checked(key + "ignore", kernel.ignore, check_rules)
        budgets = [_budget(top.check, "check.", "")]
        budgets += (_budget(each, key, each.match) for key, each in kernels.items())
        return Configuration(
            file=str(file),
            defaults=_options(top, "", file),
            kernels=tuple(
                KernelOptions(each.match, _options(each, key, file)) for key, each in kernels.items()
            ),
            lint=_lint_settings(top),
            fail_on=top.lint.fail_on,
            check=CheckSettings(tuple(each for each in budgets if each != Budget(match=each.match))),
        )
    except UsageError as error:
        raise InputError(
            str(file), prefix + str(error).replace("[[kernel]]", f"[[{prefix}kernel]]")
        ) from None


def _convert(document: Any, kind: type[Value]) -> Value:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        message = explain(error, kind, document).replace("no such key", "no such setting")
        # People count a file's entries from 1.
        raise UsageError(
            re.sub(r"^kernel\[(\d+)", lambda old: f"kernel[{int(old[1]) + 1}", message)
        ) from None


def _checked(key: str, value: Value, check: Callable[[Any], object]) -> Value:
    try:
        if value is not None:
            check(value)
    except UsageError as error:
        raise UsageError(f"{key}: {error}") from None
    return value


def _with_pattern(kernel: _Kernel) -> _Kernel:
    """A pasted name with a pointer to a pointer is no regular expression, and is made one."""
    is_pasted = kernel.match.endswith(")") and re.search(r"(?<!\\)\*\*", kernel.match)
    return msgspec.structs.replace(kernel, match=re.escape(kernel.match)) if is_pasted else kernel


def _check_pattern(text: str) -> None:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"{text!r} is no regular expression: {error}") from None


def _options(table: _Options, key: str, file: Path) -> dict[str, Any]:
    values = {name: getattr(table, name) for name in _Options.__struct_fields__}
    _checked(key + "arch", table.arch, parse_arch)
    if not table.tables:
        _checked(key + "gpu", table.gpu, load_gpu)
    elif table.tables.endswith(".toml"):
        values["tables"] = str(file.parent / table.tables)
    for name in ("block", "grid") if isinstance(table.cluster, int) else ("block", "grid", "cluster"):
        values[name] = values[name] and sizes_of(values[name])
    if table.parameters is not None:
        values["parameters"] = _parameters(table.parameters, key + "parameters", file.parent)
    return {name: value for name, value in values.items() if value is not None}


def _parameters(
    given: list[_Parameter] | dict[str, _Parameter], key: str, folder: Path
) -> dict[int, Argument]:
    places = enumerate(given) if isinstance(given, list) else given.items()
    parameters = {}
    for place, value in places:
        if not re.fullmatch(r"0|[1-9][0-9]{0,5}|0x[0-9a-fA-F]{1,5}", str(place)):
            raise UsageError(f"{key}: expected an index such as 2 or an offset such as 0x218, not {place!r}")
        if not isinstance(value, str):
            try:
                parameters[int(str(place), 0)] = argument_of(value, folder)
            except UsageError as error:
                raise UsageError(f"{key}[{place}]: {error}") from None
    return parameters


def _lint_settings(top: _File) -> LintSettings:
    lint = top.lint
    return LintSettings(
        select=_checked("lint.select", lint.select, check_rules),
        ignore=_checked("lint.ignore", lint.ignore, check_rules),
        ignore_in=tuple((each.match, rule) for each in top.kernel for rule in each.ignore),
        error=_checked("lint.error", lint.error, check_rules),
        threshold=LintSettings().threshold if lint.threshold is None else lint.threshold / 100,
    )


def _budget(table: _Check | _Kernel, key: str, match: str) -> Budget:
    occupancy = table.min_tensor_occupancy
    return Budget(
        match=match,
        threshold=None if table.threshold is None else table.threshold / 100,
        max_cycles=table.max_cycles,
        min_tensor_occupancy=None if occupancy is None else occupancy / 100,
        require=_checked(key + "require", table.require, check_mnemonics),
        forbid=_checked(key + "forbid", table.forbid, check_mnemonics),
        refuse=_checked(key + "refuse", table.refuse, check_codes),
    )
