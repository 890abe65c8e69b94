"""Finds the table for a product or an architecture, and loads it with those that it extends."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from sassperf.data import ARCH_TABLES
from sassperf.errors import InputError, UsageError
from sassperf.machine.merging import merge
from sassperf.machine.model import Gpu
from sassperf.machine.names import is_arch, parse_arch, product_key
from sassperf.machine.tables import Table, read_table, suggestion


def load_gpu(name: str | None = None, arch: str | None = None, tables: str | Path | None = None) -> Gpu:
    """The GPU for code compiled for `arch`: the user's `tables`, else product `name`, else the default.

    `tables` is a file or the name of a shipped table. Either it or `name` may stand in for an
    architecture that is newer than any known.
    """
    if tables is not None:
        gpu = _user_gpu(Path(tables), name)
    elif name is not None:
        gpu = _product(find_product(name))
    elif arch is not None:
        return _product(default_product(arch))
    else:
        raise UsageError("name a GPU with --gpu or an architecture with --arch")
    if arch is None or gpu.can_run(arch):
        return gpu
    if _needs_stand_in(arch):
        return replace(gpu, stands_in_for=parse_arch(arch).base)
    raise UsageError(f"{gpu.name} is {gpu.arch} and cannot run {parse_arch(arch)} code")


@cache
def architectures() -> tuple[str, ...]:
    """The architectures that have a table, oldest first."""
    return tuple(sorted((path.stem for path in ARCH_TABLES.glob("sm_*.toml")), key=parse_arch))


@cache
def products() -> tuple[str, ...]:
    names = {path.stem for path in ARCH_TABLES.glob("*.toml")}
    return tuple(sorted(names - {"opcodes", *architectures()}))


def is_known(arch: str) -> bool:
    return parse_arch(arch).base in architectures()


def default_product(arch: str) -> str:
    if is_known(arch):
        return str(_shipped(parse_arch(arch).base).header["default"])
    cause = f"unknown architecture {parse_arch(arch)}: sassperf knows {', '.join(architectures())}"
    if _needs_stand_in(arch):
        cause += "; name a table to stand in for it with --gpu NAME or --tables FILE"
    raise UsageError(cause)


def find_product(name: str) -> str:
    """The table's name for a product as people type it. An architecture stands for its default product."""
    key = product_key(name)
    for product in products():
        if key == product_key(product):
            return product
    for product in products():
        header = _shipped(product).header
        if key in map(product_key, (header["title"], *header.get("aliases", ()))):
            return product
    if is_arch(name):
        return default_product(name)
    raise UsageError(f"unknown GPU {name!r}; {suggestion(key, products())} (`sassperf gpus` lists them)")


def _needs_stand_in(arch: str) -> bool:
    """Unknown, but not from before the oldest table, where instructions are encoded differently."""
    return not is_known(arch) and parse_arch(arch) > parse_arch(architectures()[0])


@cache
def _shipped(name: str) -> Table:
    return read_table(ARCH_TABLES / f"{name}.toml")


def _shipped_chain(name: str) -> list[Table]:
    table = _shipped(name)
    parent = table.header.get("extends")
    return [*_shipped_chain(parent), table] if parent else [table]


@cache
def _product(name: str) -> Gpu:
    return merge(_shipped_chain(name))


def user_table_files(tables: str) -> list[Path]:
    """The user's files that `tables` stands for; none if it names a shipped table."""
    return [] if _is_shipped(Path(tables)) else [table.path for table in _user_chain(Path(tables))]


def _is_shipped(path: Path) -> bool:
    return not path.exists() and path.name == str(path) and path.suffix != ".toml"


def _user_gpu(path: Path, name: str | None) -> Gpu:
    if _is_shipped(path):
        return _product(_base_product(str(path), name))
    chain = _user_chain(path)
    try:
        base = _base_product(chain[0].header["extends"], name)
    except UsageError as error:
        raise InputError(str(chain[0].path), f"extends: {error}") from None
    return merge([*_shipped_chain(base), *chain])


def _user_chain(path: Path) -> list[Table]:
    """The user's table, after any other files of theirs that it extends."""
    chain: list[Table] = []
    while True:
        if any(path.resolve() == table.path.resolve() for table in chain):
            raise InputError(str(chain[0].path), f"extends: {path.name} extends itself")
        table = read_table(path)
        if "extends" not in table.header:
            raise InputError(str(path), 'extends: missing; name the table to start from, such as "h100-sxm"')
        if not is_arch(table.header.get("arch", architectures()[0])):
            raise InputError(str(path), f"arch: write it like sm_80, not {table.header['arch']!r}")
        chain.insert(0, table)
        if not table.header["extends"].endswith(".toml"):
            return chain
        path = path.parent / table.header["extends"]


def _base_product(extends: str, name: str | None) -> str:
    """The product under a user's table. One that extends an architecture suits each of its products."""
    base = find_product(extends)
    chosen = base if name is None else find_product(name)
    if chosen != base and not (is_arch(extends) and _product(chosen).arch == _product(base).arch):
        raise UsageError(f"the table is for {extends}, but --gpu names {chosen}")
    return chosen
