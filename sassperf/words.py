"""Names and numbers as they stand in a sentence, for any code that words a message."""

from collections.abc import Iterable

from sassperf.demangle import demangle, without_parameters


def printable(text: str) -> str:
    """Escapes control characters, so that a name cannot move the cursor or start a line of its own."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def printable_lines(text: str) -> str:
    """The same for a message of several lines, such as a compiler's."""
    return "\n".join(printable(line.expandtabs()) for line in text.splitlines())


def shorten(text: str, width: int) -> str:
    """Cuts the middle out: the two ends of a name tell most."""
    if len(text) <= width:
        return text
    tail = (width - 3) // 2
    return f"{text[: width - 3 - tail]}...{text[len(text) - tail :]}"


def bare_name(kernel: str) -> str:
    """A kernel's demangled name without its return and parameter types."""
    return printable(without_parameters(kernel).removeprefix("void ") or demangle(kernel))


def short_name(kernel: str, width: int) -> str:
    """A kernel's demangled name, in full if that fits."""
    name = printable(demangle(kernel))
    return name if len(name) <= width else shorten(bare_name(kernel), width)


def percent(share: float) -> str:
    return f"{share:.1%}"


def count(value: float) -> str:
    """An average that is usually whole."""
    return f"{value:.1f}".removesuffix(".0")


def plural(number: float, noun: str) -> str:
    return f"{count(number)} {noun}{'' if number == 1 else 's'}"


def mnemonic(instruction: str) -> str:
    return next(word for word in instruction.split() if not word.startswith("@"))


def listed_names(kernels: Iterable[str], most: int = 4) -> str:
    """Each once, without namespaces and template arguments."""
    names = list(dict.fromkeys(bare_name(each).partition("<")[0].rpartition("::")[2] for each in kernels))
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(short_name(name, 60) for name in names[:most]) + rest
