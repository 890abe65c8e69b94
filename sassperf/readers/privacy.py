"""Keeps files that a cloned repository points to out of messages, which may end in a pull request."""

import os
from dataclasses import replace
from pathlib import Path

from sassperf.errors import InputError
from sassperf.files import repository_of
from sassperf.readers.overlap import Reading
from sassperf.readers.piece import Piece
from sassperf.readers.problems import WITHHELD, ToolError

_STREAMS = ("/dev", "/proc")


def project_of(path: Path) -> Path:
    """The repository that holds a file, or else its folder."""
    folder = Path(os.path.abspath(path)).parent  # noqa: PTH100 - links must stay as they are
    return repository_of(folder) or folder


def is_private(path: Path, project: Path) -> bool:
    """Whether it lies outside the project, or is hidden in it as `.env` and `.git` are."""
    real, top = Path(os.path.realpath(path)), os.path.realpath(project)
    return not real.is_relative_to(top) or any(part[0] == "." for part in real.relative_to(top).parts)


def links_to_private(path: Path) -> bool:
    """For a file that the user named, or that was found for them."""
    if "\0" in str(path) or any(map(path.is_relative_to, _STREAMS)):
        return False
    project = project_of(path)
    unlinked = Path(os.path.realpath(project), os.path.relpath(path, project))
    return Path(os.path.realpath(path)) != unlinked and is_private(path, project)


def unquoted(reading: Reading) -> Reading:
    """The same kernels, with errors that hold none of the file's text."""
    try:
        for each in reading:
            if isinstance(each, Piece):
                yield replace(each, private=True)
            elif isinstance(each, InputError) and (each.line or isinstance(each, ToolError)):
                yield type(each)(each.input, WITHHELD, each.line)
            else:
                yield each
    finally:
        reading.close()
