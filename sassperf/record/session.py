"""Listens to the processes of one run of a program. What they say stays in memory."""

import select
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sassperf.errors import SassperfError
from sassperf.record import events
from sassperf.record.journal import Journal

if TYPE_CHECKING:
    from sassperf.record.answers import StandIn
    from sassperf.record.snapshots import Snapshots

# A socket's path has room for this many bytes.
_LONGEST_PATH = 107
_LINGERING_MILLISECONDS = 200


class Session:
    def __init__(self, folder: Path, snapshots: "Snapshots | None", stand_in: "StandIn | None") -> None:
        self.folder, self.snapshots, self.stand_in = folder, snapshots, stand_in
        self.started_profiler = False
        self.was_outlived = False
        """A process that uses CUDA was still running when the program ended."""
        self._journals: dict[str, Journal] = {}

    @property
    def journals(self) -> list[Journal]:
        """In the order in which their processes began to use CUDA."""
        return [journal for _, journal in sorted(self._journals.items())]

    @contextmanager
    def listening(self) -> Iterator[Path]:
        """Gives the socket's path. At the end, all that was sent has been handled."""
        has_room = len(tempfile.gettempdir().encode()) < _LONGEST_PATH - 40
        connections: list[tuple[socket.socket, threading.Thread]] = []

        def accept() -> None:
            with suppress(OSError):
                while True:
                    connection, _ = server.accept()
                    thread = threading.Thread(target=self._converse, args=[connection], daemon=True)
                    thread.start()
                    connections.append((connection, thread))

        with (
            tempfile.TemporaryDirectory(prefix="sassperf-", dir=None if has_room else "/tmp") as private,
            socket.socket(socket.AF_UNIX) as server,
        ):
            server.bind(f"{private}/socket")
            server.listen(socket.SOMAXCONN)
            acceptor = threading.Thread(target=accept, daemon=True)
            acceptor.start()
            try:
                yield Path(private, "socket")
            finally:
                server.shutdown(socket.SHUT_RDWR)
                acceptor.join()
                for connection, thread in connections:
                    with suppress(OSError, ValueError):  # Its thread may have closed it.
                        (state := select.poll()).register(connection, select.POLLRDHUP)
                        self.was_outlived |= not state.poll(_LINGERING_MILLISECONDS)
                        connection.shutdown(socket.SHUT_RD)
                    thread.join()

    def _converse(self, connection: socket.socket) -> None:
        journal = Journal(self.folder)
        with connection, connection.makefile("rb") as stream, suppress(OSError):
            # A line without its end is from a process that was killed before its launch returned.
            for line in (each for each in stream if each.endswith(b"\n")):
                event = events.DECODER.decode(line.decode(errors="replace"))
                attachments = [stream.read(size) for size in event.sizes or ()]
                if isinstance(event, events.Hello):
                    journal = self._journals.setdefault(event.folder, Journal(self.folder / event.folder))
                try:
                    answer = self._handle(journal, event, attachments)
                except SassperfError as error:
                    journal.problems.append(str(error))
                    answer = []
                except Exception as error:  # The program is waiting, and must go on whatever we got wrong.
                    journal.problems.append(f"internal error, please report it: {error!r}")
                    answer = []
                if event.sizes is not None or isinstance(event, events.Hello):
                    connection.sendall(" ".join(map(str, answer)).encode() + b"\n", socket.MSG_NOSIGNAL)

    def _handle(self, journal: Journal, event: events.Event, attachments: list[bytes]) -> list[object]:
        match event:
            case events.KernelEvent():
                journal.named[event.id] = event
            case events.LaunchEvent():
                journal.launches[event.counter] = event
            case events.Problem():
                journal.problems.append(event.message)
            case events.Started():
                self.started_profiler = True
                if self.snapshots:
                    self.snapshots.forget_warm_up()
            case events.Upcoming() if self.snapshots:
                return self.snapshots.wanted(journal, event)
            case events.Overwrite() if self.snapshots:
                self.snapshots.overwrite(journal, event)
            case events.Copies() if self.snapshots:
                return [self.snapshots.take(event.ticket, attachments)]
            case _ if self.stand_in:
                return self.stand_in.answer(journal, event)
        return []
