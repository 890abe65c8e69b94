"""The folder beside a baseline that holds its buffers' contents, each in a file named by its digest."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sassperf.compare.summaries.stored_launch import CONTENTS_NAME, name_of
from sassperf.errors import UsageError
from sassperf.files import replace_file
from sassperf.isa.contents import Contents, array_bytes, array_file


def contents_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}.contents")


def read_contents(path: Path, names: Iterable[str]) -> dict[str, Contents]:
    """Raises UsageError. A baseline may be a stranger's, so it can name no other file."""
    found: dict[str, Contents] = {}
    for name in dict.fromkeys(names):
        if not CONTENTS_NAME.fullmatch(name):
            raise UsageError(f"contents: {name!r} is not the name of a file in {contents_folder(path).name}")
        found[name] = array_file(contents_folder(path) / name)
        if name_of(found[name]) != name:
            raise UsageError(f"contents: {contents_folder(path) / name} does not hold what was stored")
    return found


def add_contents(path: Path, contents: Mapping[str, Contents], present: Iterable[str]) -> None:
    for name in sorted(contents.keys() - set(present)):
        replace_file(contents_folder(path) / name, array_bytes(contents[name]), path.parent)


def remove_contents(path: Path, names: Iterable[str]) -> None:
    folder = contents_folder(path)
    with suppress(OSError):  # The baseline is whole by now, and only larger than it need be.
        for name in () if folder.is_symlink() else names:
            (folder / name).unlink()
        folder.rmdir()
