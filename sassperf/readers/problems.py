"""What can be wrong with an input, beyond a plain `InputError`."""

from pathlib import Path

from sassperf.errors import InputError, SassperfError

WITHHELD = "cannot be read, and is not quoted since it may be private; name the file itself to see why"
_QUOTED_CHARACTERS = 80


class SassSyntaxError(SassperfError):
    """An instruction or a control word cannot be parsed. Whoever knows the file and line adds them."""


class NoKernelsError(InputError):
    """The input is sound but holds no GPU code. That is an error only if no other input has any."""


class StylesheetError(InputError):
    """The input is a Sass stylesheet, which shares the `.sass` suffix."""


class OldCodeError(InputError):
    """The code is for an architecture before sm_70."""


class OtherArchError(InputError):
    """The input has code, but none for the architectures asked for."""


class MissingToolError(InputError):
    """The input needs one of NVIDIA's tools, which is not installed."""


class ToolError(InputError):
    """One of NVIDIA's tools refused the input or ran out of time. `cause` holds the tool's own words."""

    def naming_input(self, path: Path) -> "ToolError":
        """The error with the user's name for the file at `path`, which may be a temporary copy."""
        return ToolError(self.input, self.cause.replace(str(path), self.input))


class InputWarning(InputError):
    """Part of an input was skipped, which does not fail the run."""


def quote(text: str) -> str:
    """A user's text, short and free of control characters, for a message."""
    text = text.strip()
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "...")
