"""Finds and reads the configuration file."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sassperf.errors import InputError
from sassperf.readers.privacy import links_to_private
from sassperf.readers.problems import WITHHELD
from sassperf.readers.text import blocks_of, decode, whole_text

if TYPE_CHECKING:
    from sassperf.configuration.settings import Configuration

OWN_FILE = "sassperf.toml"
PROJECT_FILE = "pyproject.toml"


def find_configuration(folder: Path) -> "Configuration":
    """The defaults if there is no file. Raises InputError."""
    from sassperf.configuration.settings import Configuration

    return load_configuration(path) if (path := nearest_file(folder)) else Configuration()


def nearest_file(folder: Path) -> Path | None:
    """In this folder or above it."""
    folder = folder.absolute()
    for parent in (folder, *folder.parents):
        own, project = parent / OWN_FILE, parent / PROJECT_FILE
        if own.is_file():
            return own
        # Another tool's file is not ours to complain about, unless it speaks of us.
        with _unquoted(project):
            if project.is_file() and "sassperf" in _text(project) and _section(project) is not None:
                return project
    return None


def load_configuration(path: Path) -> "Configuration":
    with _unquoted(path):
        return _load(path)


@contextmanager
def _unquoted(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(path), WITHHELD) if links_to_private(path) else error from None


def _load(path: Path) -> "Configuration":
    from sassperf.configuration.schema import configuration_of

    if path.name != PROJECT_FILE:
        return configuration_of(_document(path), path)
    section = _section(path)
    if not isinstance(section, dict):
        raise InputError(str(path), "has no table [tool.sassperf]")
    return configuration_of(section, path, "tool.sassperf.")


def _section(path: Path) -> Any:
    tools = _document(path).get("tool")
    return tools.get("sassperf") if isinstance(tools, dict) else None


def _document(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(str(path), f"is not TOML: {error}") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return whole_text(decode(blocks_of(file)), str(path))
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from None
