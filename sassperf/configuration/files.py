"""Finds and reads the configuration file."""

import tomllib
from pathlib import Path
from typing import Any

from sassperf.configuration.settings import Configuration, configuration_of
from sassperf.configuration.table import Table
from sassperf.errors import InputError

OWN_FILE = "sassperf.toml"
PROJECT_FILE = "pyproject.toml"


def find_configuration(folder: Path) -> Configuration:
    """The nearest one in this folder or above it; the defaults if there is none. Raises InputError."""
    folder = folder.absolute()
    for parent in (folder, *folder.parents):
        own, project = parent / OWN_FILE, parent / PROJECT_FILE
        if own.is_file():
            return load_configuration(own)
        # Another tool's file is not ours to complain about, unless it speaks of us.
        if project.is_file() and b"sassperf" in project.read_bytes() and (table := _section(project)):
            return configuration_of(table)
    return Configuration()


def load_configuration(path: Path) -> Configuration:
    table = _section(path) if path.name == PROJECT_FILE else Table(str(path), _document(path))
    if table is None:
        raise InputError(str(path), "has no [tool.sassperf]")
    return configuration_of(table)


def _section(path: Path) -> Table | None:
    tools = _document(path).get("tool")
    if not isinstance(tools, dict) or "sassperf" not in tools:
        return None
    return Table(str(path), tools, "tool.").table("sassperf")


def _document(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(str(path), f"is not TOML in UTF-8: {error}") from None
