"""The raw timings of one GPU, and the file that keeps them: gzipped JSON."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sassperf.errors import InputError
from sassperf.files import replace_file
from sassperf.options import MemoryLevel
from sassperf.readers.text import decode

FORMAT = 1
"""A field that a later release adds has a default, so it needs no new format."""
_GZIP = b"\x1f\x8b"
_Positive = Annotated[float, Meta(gt=0, lt=1e12)]


class Timed(Struct, frozen=True):
    """One probe as it ran. It has its own listing, so it stays true when a release changes the probe."""

    name: str
    warps: Annotated[int, Meta(ge=1, le=32)]
    memory: MemoryLevel
    cycles: Annotated[float, Meta(gt=0, lt=1e9)]
    """Per iteration: the median of the launches, between `low` and `high`."""
    low: float
    high: float
    listing: str
    megahertz: Annotated[int, Meta(gt=0, lt=100_000)] | None = None
    """The SM's clock meanwhile."""


class Sampled(Struct, frozen=True):
    """A figure of the whole GPU, in the unit that ends its name: the median and extremes of its samples."""

    name: str
    value: _Positive
    low: float
    high: float


class Timings(Struct, frozen=True):
    device: str
    arch: str
    reported: dict[Annotated[str, Meta(pattern=r"^(chip|limits)\.\w+\Z")], int]
    """What the driver says of the chip, by `section.key` of a table."""
    probes: tuple[Timed, ...]
    launches: tuple[Sampled, ...] = ()
    format: int = FORMAT

    def only(self, names: re.Pattern[str]) -> "Timings":
        probes = tuple(each for each in self.probes if names.search(each.name))
        launches = tuple(each for each in self.launches if names.search(each.name))
        return msgspec.structs.replace(self, probes=probes, launches=launches)


class _Version(Struct):
    format: int


def save_timings(timings: Timings, path: Path) -> None:
    text = msgspec.json.format(msgspec.json.encode(timings), indent=1)
    replace_file(path, gzip.compress(text, mtime=0), named=path)


def load_timings(path: Path) -> Timings:
    try:
        data = path.read_bytes()
        text = "".join(decode([gzip.decompress(data) if data.startswith(_GZIP) else data]))
        if (found := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            raise InputError(str(path), f"this release reads format {FORMAT}, not {found}")
        return msgspec.json.decode(text, type=Timings)
    except (msgspec.DecodeError, gzip.BadGzipFile, EOFError, RecursionError, zlib.error) as error:
        raise InputError(str(path), f"not timings that calibrate saved: {error}") from None
    except OSError as error:
        raise InputError(str(path), f"cannot be read: {error.strerror or error}") from None
