"""Disassembles recorded kernels, ahead of need where it can, and finds what they read and write."""

import os
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

from sassperf.cfg.data_uses import DataUses, uses_of
from sassperf.cfg.origins import Origins
from sassperf.errors import InputError
from sassperf.isa.kernel import Kernel
from sassperf.readers.inputs import split_inputs
from sassperf.readers.options import ReadOptions
from sassperf.readers.piece import Piece
from sassperf.record.journal import Cubin, RecordedKernel
from sassperf.record.parameter_reads import ParameterReads

_MOST_TOOLS = 8


class Analysed:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        origins = Origins(kernel)
        self.uses: DataUses = uses_of(origins)
        self.reads = ParameterReads(origins)

    @cached_property
    def accessed(self) -> frozenset[tuple[int, int]]:
        """The words of the parameters from which some address is made."""
        return frozenset(place for each in self.uses.loads | self.uses.stores for place in each.places)


class Code:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._lock, self._analysing = threading.Lock(), threading.Lock()
        self._waiting: dict[Cubin, set[str]] = {}
        """The latest last. A program's last kernels matter most, since an autotuner's come first."""
        self._pieces: dict[tuple[str, str], Future[Piece | InputError]] = {}
        self._analysed: dict[tuple[str, str], Analysed | InputError] = {}
        self._tools = ThreadPoolExecutor(min(_MOST_TOOLS, len(os.sched_getaffinity(0))))

    def close(self) -> None:
        self._tools.shutdown(cancel_futures=True)

    def expect(self, kernels: Iterable[RecordedKernel]) -> bool:
        """Has them disassembled in the background. Returns whether all of them already are."""
        keys = {(kernel.cubin.file, kernel.name): kernel for kernel in kernels}
        with self._lock:
            for key, (name, cubin, _) in keys.items():
                names = self._waiting.pop(cubin, set())
                if key not in self._pieces:
                    self._pieces[key] = Future()
                    names.add(name)
                    self._tools.submit(self._disassemble)
                if names:
                    self._waiting[cubin] = names
            return all(self._pieces[key].done() for key in keys)

    def analysed(self, kernel: RecordedKernel) -> Analysed | InputError:
        key = kernel.cubin.file, kernel.name
        if key not in self._analysed:
            self.expect([kernel])
            self._disassemble(kernel.cubin)
            piece = self._pieces[key].result()
            with self._analysing:
                parsed = piece.parse() if isinstance(piece, Piece) else piece
                self._analysed[key] = parsed if isinstance(parsed, InputError) else Analysed(parsed)
        return self._analysed[key]

    def _disassemble(self, cubin: Cubin | None = None) -> None:
        with self._lock:
            cubin = cubin or next(reversed(self._waiting), None)
            if cubin is None or cubin not in self._waiting:
                return
            names = self._waiting.pop(cubin)
        found: dict[str | None, Piece | InputError] = {None: InputError(cubin.file, "it is not in its cubin")}
        try:
            for each in split_inputs([cubin.path], ReadOptions(names=frozenset(names))):
                found[each.name if isinstance(each, Piece) else each.kernel] = each
        finally:
            for name in names:
                self._pieces[cubin.file, name].set_result(found.get(name, found[None]))
