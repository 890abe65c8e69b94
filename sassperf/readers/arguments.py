"""Checks a launch's arguments against the parameters that the cubin lists."""

import struct
from collections.abc import Mapping, Sequence

from sassperf.demangle import spellings
from sassperf.isa.contents import Contents
from sassperf.isa.launch import Argument, Buffer, Structure, Variable

_POINTER_BYTES = 8
_WIDEST_INTEGER = 16
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}


def misfit(arguments: Sequence[Argument] | None, parameters: Sequence[tuple[int, int]]) -> str | None:
    """The field that is wrong and why, if any is."""
    if arguments is None:
        return None
    if len(arguments) != len(parameters):
        sizes = f" (of {', '.join(str(size) for _, size in parameters)} bytes)" if parameters else ""
        return f"parameters: {len(arguments)} are given, but the kernel takes {len(parameters)}{sizes}"
    for index, (argument, (_, size)) in enumerate(zip(arguments, parameters, strict=True)):
        if cause := _why_not(argument, size):
            return f"parameters[{index}]: the kernel takes {size} bytes here, {cause}"
    return None


def variable_named(name: str, variables: Sequence[Variable]) -> Variable | None:
    return next((each for each in variables if name in spellings(each.name)), None)


def misfit_variables(given: Mapping[str, Contents], variables: Sequence[Variable]) -> str | None:
    for name, contents in given.items():
        variable = variable_named(name, variables)
        if variable is None:
            known = ", ".join(each.name for each in variables[:10]) or "none, or is only a listing"
            return f"variables: the code has no variable {name!r}; it has {known}"
        if contents.size > variable.size:
            return f"variables: {name} has {variable.size:,} bytes, but {contents.size:,} are given"
    return None


def _why_not(argument: Argument, size: int) -> str | None:
    match argument:
        case bytes() if len(argument) != size:
            return f"but {len(argument)} are given"
        case Structure() if argument.size != size:
            return f"but {argument.size} are given"
        case Buffer() if size != _POINTER_BYTES:
            return f"but a buffer's address has {_POINTER_BYTES}"
        case int() if size > _WIDEST_INTEGER:
            return "which is no integer's size; give `bytes`"
        case int() if not -(256**size) // 2 <= argument < 256**size:
            return f"which cannot hold {argument}"
        case float() if argument.is_integer() and not _why_not(int(argument), size):
            return None  # It may stand for an integer.
        case float() if size not in _FLOATS:
            return "which is no float's size; give `bytes`"
        case float():
            try:
                struct.pack(_FLOATS[size], argument)
            except OverflowError:
                return f"which cannot hold {argument}"
    return None
