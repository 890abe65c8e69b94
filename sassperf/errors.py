"""The exceptions that sassperf raises. Each message is fit to show to a user."""


class SassperfError(Exception):
    """The root of every error that bad input or bad usage causes."""


class UsageError(SassperfError):
    """An option has a value that cannot be used."""


class InputError(SassperfError):
    """A file, or one kernel in it, cannot be read or estimated."""

    def __init__(self, input: str, cause: str, line: int | None = None, kernel: str | None = None) -> None:
        super().__init__(input, cause, line, kernel)
        self.input = input
        self.cause = cause
        self.line = line
        self.kernel = kernel

    def __str__(self) -> str:
        place = self.input if self.line is None else f"{self.input}:{self.line}"
        return f"{place}: {self.cause}"
