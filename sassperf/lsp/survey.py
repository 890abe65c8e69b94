"""What the server asks of a worker, and what it gets back. Lines count from 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sassperf.isa.instruction import SourceLine

Kind = Literal["listing", "ptx", "cuda", "header"]


@dataclass(frozen=True, slots=True)
class Settings:
    """The server's command line. Paths are absolute."""

    flags: Mapping[str, Any] = field(default_factory=dict)
    """Fields of Options."""
    config: Path | None = None
    no_config: bool = False
    compile_commands: Path | None = None
    trusted: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Job:
    kind: Kind
    name: str
    """The document's resolved path, or its URI if it is no file."""
    folder: Path | None
    text: str
    roots: tuple[Path, ...]
    """The folders whose headers are the user's own."""
    settings: Settings


class Remark(NamedTuple):
    """A finding, or what keeps the text from being analysed."""

    line: int
    severity: Literal["note", "warning", "error"]
    code: str
    message: str
    related: tuple[tuple[SourceLine, str], ...] = ()


@dataclass(slots=True)
class View:
    """All that there is to show in one file."""

    remarks: list[Remark] = field(default_factory=list)
    lenses: list[tuple[int, str]] = field(default_factory=list)
    hints: dict[int, str] = field(default_factory=dict)
    hovers: dict[int, list[str]] = field(default_factory=dict)


@dataclass(slots=True)
class Survey:
    """The views of a document, and of the user's headers that its kernels inline, by name."""

    views: dict[str, View] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)

    def view(self, name: str) -> View:
        return self.views.setdefault(name, View())
