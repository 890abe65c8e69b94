"""Architecture names as NVIDIA's tools print them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from sassperf.machine.catalog import is_known

_NAME = re.compile(r"sm_(\d{2,3})[af]?\b")
_HEADER = re.compile(
    r"(?:\.target\s++|code for |arch = )(sm_\d{2,3}[af]?)\b"
    r"|(EF_CUDA_ACCELERATORS )?EF_CUDA_SM(\d{2,3})\b"
)


def arch_number(arch: str) -> int:
    """90 for `sm_90` and `sm_90a`; 0 for what is no architecture's name."""
    match = _NAME.match(arch)
    return int(match[1]) if match else 0


def declared_arch(header: str) -> str | None:
    """The first architecture that the directives in `header` name."""
    match = _HEADER.search(header)
    if match is None:
        return None
    return match[1] or f"sm_{match[3]}{'a' if match[2] else ''}"


def preference(arch: str | None, wanted: Sequence[str], named: str | None = None) -> tuple[int, ...]:
    """Lowest for the code that is `named`, else for what the driver would load on a GPU that runs `wanted`.

    That is the nearest architecture's code, and of that the most specific: `a`, then `f`, then plain.
    """
    number, variant = arch_number(arch or ""), (arch or "")[-1:]
    numbers = _numbers(tuple(wanted))
    place = numbers.index(number) if number in numbers else 0
    cannot_run = variant == "a" and place > 0
    is_unknown = bool(number) and not is_known(str(arch))
    return arch != named, cannot_run, place, is_unknown, -number, {"a": 0, "f": 1}.get(variant, 2)


@lru_cache(maxsize=64)
def _numbers(archs: tuple[str, ...]) -> list[int]:
    return [arch_number(arch) for arch in archs]
