"""The results that need not be worked out again: those of identical code, and those of earlier runs."""

import pickle
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Generic, TypeVar

from sassperf.analysis.hardware import choose_gpu
from sassperf.analysis.packing import pack, unpack
from sassperf.cache import current_cache, key_of
from sassperf.errors import InputError
from sassperf.isa.kernel import UNNAMED
from sassperf.options import Options
from sassperf.readers.piece import Piece

Result = TypeVar("Result")
Relabel = Callable[[Result, str, str], Result]
"""Gives a result another input and kernel name."""

# A shorter name may also be a part of an instruction.
_DISTINCTIVE_NAME = 8
_SETTINGS = sorted(
    {each.name for each in fields(Piece)} - {"input", "name", "text", "reader", "first_line", "origin"}
)


class Results(Generic[Result]):
    """With `relabel`, kernels of other names share a result. With `work`, its results outlast the run."""

    def __init__(self, options: Options, relabel: Relabel[Result] | None, work: object | None) -> None:
        self._options = options
        self._relabel = relabel
        self._cache = current_cache() if work else None
        self._model = _model_of(work, options) if self._cache else b""
        self._claimed: set[bytes] = set()
        self._known: dict[bytes | None, Result | InputError] = {}

    def identify(self, piece: Piece) -> bytes | None:
        """Equal for kernels that must give equal results; None if no result is to be shared."""
        if not (self._relabel or self._cache):
            return None
        options = self._options.for_kernel(piece.name)
        # Some dialects repeat the kernel's name in its text, as a label.
        code = piece.text.replace(piece.name, "") if len(piece.name) > _DISTINCTIVE_NAME else piece.text
        setting = [getattr(piece, name) for name in _SETTINGS]
        setting += piece.reader.__module__, piece.reader.__name__, piece.name == UNNAMED
        setting += replace(options, kernel=None), choose_gpu(piece.arch, options).name
        if piece.compiler or not self._relabel:  # The lines of PTX are given under the input's name.
            setting += piece.input, piece.name, piece.first_line
        return key_of(self._model, repr(setting), code)

    def claim(self, identity: bytes | None) -> bool:
        """Whether the caller must work the result out. If not, `recall` has it after the earlier ones."""
        if identity is None:
            return True
        if identity in self._claimed:
            return False
        self._claimed.add(identity)
        packed = self._cache.get(identity) if self._cache else None
        stored = unpack(packed) if packed else None
        if stored is not None:
            self._known[identity] = stored
        return stored is None

    def remember(self, identity: bytes | None, result: Result | InputError, lasting: bool) -> None:
        if identity is not None:
            self._known[identity] = result
            if self._cache and lasting and not isinstance(result, InputError) and (packed := pack(result)):
                self._cache.put(identity, packed)

    def recall(self, identity: bytes | None, input: str, name: str) -> Result | InputError:
        result = self._known[identity]
        if isinstance(result, InputError):
            return type(result)(input, result.cause, None, name)
        return self._relabel(result, input, name) if self._relabel else result


def _model_of(work: object, options: Options) -> bytes:
    from sassperf.analysis.model_digest import model_digest
    from sassperf.digests import native_digest

    return key_of(model_digest(options), native_digest(), pickle.dumps(work))
