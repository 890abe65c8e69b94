"""C++ names as their authors wrote them."""

import re
from functools import lru_cache

import pycxxfilt

# The demangler recurses on the C stack. Real names are shorter than this.
_LONGEST_NAME = 1 << 14
_PARAMETERS = re.compile(r"\([^()]*\)$")


@lru_cache(maxsize=1 << 12)
def demangle(name: str) -> str:
    """The demangled name, or `name` itself if it is not mangled. Runs in this process, in microseconds."""
    if not name.startswith("_Z") or len(name) > _LONGEST_NAME:
        return name
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


def without_parameters(name: str) -> str:
    return _PARAMETERS.sub("", demangle(name))


def names_kernel(pattern: str | re.Pattern[str], name: str) -> bool:
    """Whether a regular expression matches the mangled or the demangled name, or is pasted from it."""
    text = pattern if isinstance(pattern, str) else pattern.pattern
    return bool(text in demangle(name) or re.search(pattern, name) or re.search(pattern, demangle(name)))


def spellings(name: str) -> set[str]:
    """The exact names of a kernel: as in the cubin, demangled, and without its parameters or `void`."""
    names = {demangle(name), without_parameters(name)}
    return {name, *names, *(each.removeprefix("void ") for each in names)}
