"""Reads and writes a baseline: a readable file of figures, and beside it a compressed one of code.

Both are stored formats, which docs/ci.md describes. Of a kernel, a later release needs only the
fields of `Entry`; the figures are read only by the very model that wrote them.
"""

import bz2
import io
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from sassperf.analysis.model_digest import model_digest
from sassperf.compare.baseline.contents import add_contents, contents_folder, read_contents, remove_contents
from sassperf.compare.baseline.options import COMPILER_FLAGS, OF_A_LAUNCH, load_options, store_options
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.summaries.stored_launch import StoredLaunch, contents_names
from sassperf.digests import digest
from sassperf.errors import InputError, UsageError
from sassperf.estimates import MODEL_VERSION
from sassperf.files import replace_file, replace_files
from sassperf.isa.contents import Contents
from sassperf.machine.names import parse_arch
from sassperf.options import Options

VERSION = 3
_FORMAT = "sassperf-baseline"
_CODE_FORMAT = "sassperf-code"
_NOT_STORED: dict[str, Any] = {"input": "", "stored": False, "lent": False, "contents": {}, "packed": b""}
_REMEDY = "restore it from version control, or move it away and run `sassperf baseline`"


class Entry(Struct, kw_only=True, frozen=True):
    id: str
    name: str
    arch: str
    code: str
    origin: str | None = None
    launch: StoredLaunch | None = None

    @property
    def identity(self) -> tuple[str, str, StoredLaunch | None]:
        return self.name, self.code, self.launch


class _Heading(Struct):
    format: str
    version: Annotated[int, Meta(ge=1)]


class _Document(_Heading, kw_only=True):
    model_version: str
    model_digest: str
    settings: dict[str, Any]
    compiled_with: tuple[str, ...] = ()
    flags: tuple[str, ...] | None = None
    kernels: Annotated[list[dict[str, Any]], Meta(min_length=1)]


@dataclass(frozen=True, slots=True)
class Baseline:
    path: Path
    options: Options
    compiled_with: tuple[str, ...]
    """The compiler flags that were given, by their names in Options."""
    flags: tuple[str, ...]
    """The settings that flags gave, and not the configuration."""
    model: str
    entries: tuple[Entry, ...]
    kernels: tuple[KernelSummary, ...] | None
    """None if the figures are another model's."""
    contents: Mapping[str, Contents]
    code: bytes | None = field(repr=False)
    """The companion file, read at once in case another run replaces it. None if there is none."""


def companion_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.code.bz2")


def kept_contents(path: Path, size: int) -> list[str]:
    """They may be private, as token ids are, and are about to be committed."""
    where = contents_folder(path).name
    return [f"{where} has {size:,} bytes of the buffers' contents; commit it too, if they may be shared."] * (
        size > 0
    )


def model_name(version: str, digest: str) -> str:
    return f"{version} ({digest[:8]})"


def read_baseline(path: Path) -> Baseline:
    """Raises InputError."""
    raw = _read_json(path)
    try:
        document = msgspec.convert(raw, _Document)
        if document.version == 1:
            document = _from_version_1(document)
        entries = msgspec.convert(document.kernels, tuple[Entry, ...])
        names = [name for entry in entries if entry.launch for name in entry.launch.contents_names()]
        contents = read_contents(path, [*names, *contents_names(document.settings)])
        options = load_options(document.settings, path.parent, contents)
        for entry in entries:
            parse_arch(entry.arch)
        if len({entry.id for entry in entries}) < len(entries):
            raise ValueError("it must list each id once")
        kernels = None
        if (document.model_version, document.model_digest) == (MODEL_VERSION, model_digest(options)):
            stored = msgspec.convert(document.kernels, tuple[KernelSummary, ...], str_keys=True)
            kernels = tuple(replace(each, input=str(path), stored=True, contents=contents) for each in stored)
    except (ValueError, msgspec.ValidationError, UsageError) as error:
        raise InputError(str(path), f"the baseline is damaged: {error}; {_REMEDY}") from None
    model = model_name(document.model_version, document.model_digest)
    code = _read(companion_of(path))
    flags = document.flags
    if flags is None:  # Before version 3. A launch is taken to be the configuration's, and the rest flags'.
        flags = tuple(document.settings.keys() - {*OF_A_LAUNCH, "per_kernel"})
    return Baseline(path, options, document.compiled_with, flags, model, entries, kernels, contents, code)


def read_records(baseline: Baseline, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The companion's records with these digests. Reads it to its end; raises InputError if it is damaged."""
    if baseline.code is None:
        return
    path = companion_of(baseline.path)
    try:
        with bz2.open(io.BytesIO(baseline.code)) as lines:
            _check_version(json.loads(lines.readline()), _CODE_FORMAT, path)
            for line in lines:
                if (code := digest(line)) in wanted:
                    yield code, line
    except (OSError, EOFError, ValueError, RecursionError) as error:
        raise InputError(str(path), f"the baseline's code is damaged: {error}; {_REMEDY}") from None


def replaceable_baseline(path: Path) -> Baseline | None:
    """Raises InputError unless the file is absent, empty or a sound baseline."""
    return read_baseline(path) if path.exists() and (path.is_dir() or path.stat().st_size) else None


def write_baseline(
    path: Path,
    options: Options,
    flags: Iterable[str],
    kernels: Sequence[KernelSummary],
    former: Baseline | None,
) -> int:
    """Each kernel has its `packed` code. The caller holds the lock, and has read `former` under it.

    Returns the bytes of the buffers' contents that it has kept.
    """
    contents = {
        name: each.contents[name] for each in kernels if each.launch for name in each.launch.contents_names()
    }
    document = _Document(
        _FORMAT,
        VERSION,
        model_version=MODEL_VERSION,
        model_digest=model_digest(options),
        settings=store_options(options, path.parent, contents),
        compiled_with=tuple(name for name in COMPILER_FLAGS if getattr(options, name)),
        flags=tuple(sorted(set(flags) - {*COMPILER_FLAGS})),
        kernels=[msgspec.to_builtins(replace(each, **_NOT_STORED)) for each in kernels],
    )
    # bzip2 has one encoder, where zlib's forks give different bytes; and its streams may follow each other.
    heading = json.dumps(msgspec.to_builtins(_Heading(_CODE_FORMAT, VERSION))).encode() + b"\n"
    streams = {each.code: each.packed for each in kernels if each.packed}
    code = b"".join([bz2.compress(heading), *streams.values()])
    # Two files cannot be replaced in one step. Meanwhile the companion holds the code of both baselines.
    both = code + former.code if former and former.code and former.code != code else code
    present = former.contents.keys() if former else set()
    add_contents(path, contents, present)
    replace_files({companion_of(path): both, path: _laid_out(msgspec.to_builtins(document)) + "\n"}, path)
    if both is not code:
        with suppress(InputError):  # The baseline is whole by now, and only larger than it need be.
            replace_file(companion_of(path), code)
    remove_contents(path, present - contents.keys())
    return sum(each.size for each in contents.values())


def _from_version_1(document: _Document) -> _Document:
    """It had no launches: `launch` was one of the figures, and held Triton's settings."""
    return replace(document, kernels=[{**each, "launch": None} for each in document.kernels])


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror or error}") from None


def _read_json(path: Path) -> Any:
    if (content := _read(path)) is None:
        raise InputError(str(path), "there is no such baseline; make it with `sassperf baseline`")
    try:
        document = json.loads(content)  # Unlike msgspec's decoder, it takes a byte-order mark and UTF-16.
    except (ValueError, RecursionError) as error:
        cause = f"is no baseline, or a damaged one: {getattr(error, 'msg', 'it is not JSON')}; {_REMEDY}"
        raise InputError(str(path), cause, getattr(error, "lineno", None)) from None
    _check_version(document, _FORMAT, path)
    return document


def _check_version(document: Any, format: str, path: Path) -> None:
    heading = None
    with suppress(msgspec.ValidationError):
        heading = msgspec.convert(document, _Heading)
    if heading is None or heading.format != format:
        raise InputError(str(path), f"is no baseline, or a damaged one: it lacks its heading; {_REMEDY}")
    if heading.version > VERSION:
        cause = f"is a baseline of version {heading.version}, from a newer sassperf"
        raise InputError(str(path), f"{cause}; this one reads up to {VERSION}, so upgrade it")


def _laid_out(value: Any, indent: str = "") -> str:
    """A line for each field of a kernel or loop, so that a change shows in a review as a few short lines."""
    inner = indent + "  "
    if isinstance(value, list | tuple) and any(isinstance(each, dict) for each in value):
        lines, brackets = [_laid_out(each, inner) for each in value], "[]"
    elif isinstance(value, dict) and any(isinstance(each, dict | list | tuple) for each in value.values()):
        lines, brackets = (
            [f"{json.dumps(key)}: {_laid_out(each, inner)}" for key, each in value.items()],
            "{}",
        )
    else:
        return json.dumps(value)
    return f"{brackets[0]}\n" + ",\n".join(inner + line for line in lines) + f"\n{indent}{brackets[1]}"
