"""The flags that several verbs share."""

import argparse
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from sassperf.analysis.workers import available_cores
from sassperf.configuration.files import find_configuration, load_configuration, nearest_file
from sassperf.errors import UsageError
from sassperf.isa.kernel import Block
from sassperf.isa.launch import Argument, Buffer, Caches, Indices
from sassperf.options import MemoryLevel, Options

if TYPE_CHECKING:
    from sassperf.configuration.settings import Configuration

Value = TypeVar("Value")
Group = argparse._ArgumentGroup

_DIRECTIONS = {"taken": True, "not-taken": False}


def add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a SASS listing, cubin, library, PTX, CUDA source, a folder of them, a launch file,"
        " an Nsight Compute report, or - for standard input",
    )


def add_analysis(parser: argparse.ArgumentParser, several_gpus: bool = False) -> None:
    """Every field of Options, and how the work is run. `options_from` reads them back."""
    add_gpu(parser, several_gpus)
    add_launch(parser)
    add_selection(parser)
    add_running(parser)


def add_gpu(parser: argparse.ArgumentParser, several: bool = False) -> None:
    products = "the product, such as a100, or auto for this machine's; `sassperf gpus` lists them"
    products += "; several, as in a100,h100, are set side by side" if several else ""
    group = parser.add_argument_group("GPU")
    group.add_argument("--arch", help="the code to pick from a file, or to compile for, such as sm_80")
    group.add_argument("--gpu", metavar="NAME", help=products)
    group.add_argument(
        "--tables",
        metavar="FILE",
        help="your own GPU table, or the name of a shipped one to stand in for an unknown architecture",
    )


def add_launch(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("launch").add_argument
    add("--warps", type=int, metavar="N", help="warps resident on one SM (default: from occupancy)")
    add(
        "--grid",
        type=block,
        metavar="X[,Y,Z]",
        help="blocks in the grid; with it, the whole launch is estimated",
    )
    add("--block", type=block, metavar="X[,Y,Z]", help="threads in a block")
    add("--dynamic-shared", type=int, metavar="BYTES", help="dynamic shared memory of a block")
    add("--cluster", type=_cluster, metavar="X[,Y,Z]", help="blocks in a cluster")
    add(
        "--memory",
        choices=get_args(MemoryLevel),
        help="without a launch, where global loads hit (default: l2)",
    )
    add(
        "--caches",
        choices=get_args(Caches),
        help="a launch starts with nothing cached (cold, the default) or follows a launch like itself (warm)",
    )
    add(
        "--indices",
        choices=get_args(Indices),
        help="in a launch, what loaded values are taken to be where they serve as indices (default: random)",
    )
    add(
        "--parameter",
        dest="parameters",
        type=_parameter,
        action="append",
        metavar="N=VALUE",
        help="a kernel parameter, by its index from 0 or its offset in c[0x0]: an integer, a float,"
        " buffer:BYTES or bytes:HEX; may be repeated",
    )
    add(
        "--branch",
        dest="branches",
        type=_branch,
        action="append",
        metavar="ADDRESS=taken|not-taken",
        help="the direction of a branch; may be repeated",
    )
    add("--tcgen05", metavar="MxN[:TYPE]", help="the shape of a tcgen05 MMA whose descriptor is not known")


def add_selection(parser: argparse.ArgumentParser, loops: bool = True) -> None:
    add = parser.add_argument_group("code").add_argument
    add("--kernel", metavar="REGEX", help="only the kernels whose mangled or demangled name has this")
    if loops:
        add(
            "--loop", type=_address, metavar="ADDRESS", help="only the innermost loop around this hex address"
        )
    for compiler, source in (("nvcc", "CUDA source"), ("ptxas", "PTX")):
        text = f"flags for compiling {source}, in one quoted argument"
        add(f"--{compiler}-flags", type=_words, action="extend", metavar="FLAGS", help=text)


def add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--jobs", type=_jobs, default=available_cores(), metavar="N", help="processes (default: all cores)")
    add_configuration(parser)


def add_configuration(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("configuration").add_argument
    add("--config", type=Path, metavar="FILE", help="default: the nearest sassperf.toml or [tool.sassperf]")
    add("--no-config", action="store_true", help="read no configuration file")


def add_output(parser: argparse.ArgumentParser, *formats: str) -> Group:
    """`--format`, whose default is the first, in a group that the verb can add to."""
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")
    return group


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of Options that the command line sets, to lay over those from elsewhere."""
    containers = {"parameters": dict, "branches": dict, "nvcc_flags": tuple, "ptxas_flags": tuple}
    given = {field.name: getattr(arguments, field.name, None) for field in fields(Options)}
    return {
        name: containers[name](value) if name in containers else value
        for name, value in given.items()
        if value is not None
    }


def configuration_from(arguments: argparse.Namespace) -> "Configuration":
    from sassperf.configuration.settings import Configuration

    if arguments.no_config:
        return Configuration()
    return load_configuration(arguments.config) if arguments.config else find_configuration(Path.cwd())


def options_from(arguments: argparse.Namespace) -> Options:
    """The flags, laid over the project's configuration."""
    if arguments.no_config or not (arguments.config or nearest_file(Path.cwd())):
        return Options(**given_options(arguments))  # This spares the imports of lint's and check's settings.
    return configuration_from(arguments).options(**given_options(arguments))


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _expects(form: str) -> Callable[[Callable[[str], Value]], Callable[[str], Value]]:
    """Turns a converter's failure into a message that shows the right form."""

    def decorate(convert: Callable[[str], Value]) -> Callable[[str], Value]:
        def checked(text: str) -> Value:
            try:
                return convert(text)
            except (ValueError, KeyError):
                raise argparse.ArgumentTypeError(f"expected {form}, not {text!r}") from None

        return checked

    return decorate


@_expects("sizes such as 256 or 16,16")
def block(text: str) -> Block:
    sizes = [int(size) for size in text.replace("x", ",").split(",")]
    x, y, z = sizes + [1] * (3 - len(sizes))
    return x, y, z


@_expects("a number of percent, such as 5")
def share(text: str) -> float:
    """Written in percent."""
    percent = float(text.removesuffix("%"))
    if not 0 <= percent < float("inf"):
        raise ValueError(text)
    return percent / 100


@_expects("a hex address such as 0x8c0")
def _address(text: str) -> int:
    return int(text, 16)


def _cluster(text: str) -> int | Block:
    sizes = block(text)
    return sizes[0] if sizes[1:] == (1, 1) else sizes


@_expects(
    "an index or offset and a value, such as 2=4096, 0x218=0.5, 0=buffer:65536, 0=buffer:rows.npy"
    " or 1=bytes:0000803f"
)
def _parameter(text: str) -> tuple[int, Argument]:
    place, value = text.split("=")
    kind, _, content = value.partition(":")
    if value.startswith("{") or (kind == "buffer" and content.endswith(".npy")):
        return int(place, 0), _described(place, value)
    if kind == "buffer" and int(content, 0) >= 0:
        return int(place, 0), Buffer(int(content, 0))
    if kind == "bytes" and content.strip():
        return int(place, 0), bytes.fromhex(content)
    with suppress(ValueError):
        return int(place, 0), int(value, 0 if value.lstrip("+-")[1:2].isalpha() else 10)
    return int(place, 0), float(value)


def _described(place: str, value: str) -> Argument:
    """`buffer:FILE.npy`, `buffer:BYTES:FILE.npy`, or a parameter as a launch file has it."""
    from sassperf.readers.parameter_format import described_argument

    try:
        return described_argument(value)
    except UsageError as error:
        raise argparse.ArgumentTypeError(f"parameter {place}: {error}") from None


@_expects("0x1a0=taken or 0x1a0=not-taken")
def _branch(text: str) -> tuple[int, bool]:
    address, direction = text.split("=")
    return int(address, 16), _DIRECTIONS[direction]


@_expects("flags with their quotes closed")
def _words(text: str) -> list[str]:
    return shlex.split(text)


@_expects("a number from 1 to 1024")
def _jobs(text: str) -> int:
    if not 1 <= int(text) <= 1024:
        raise ValueError(text)
    return int(text)
