"""Spreads work over processes, in order and with bounded memory."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from sassperf.errors import SassperfError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Small inputs finish before a pool would have started, and workers inherit the caches that this warms.
_SERIAL_SECONDS = 0.3
# Enough to keep the others busy behind one slow task.
_QUEUED_PER_WORKER = 16


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Generator[Result, None, None]:
    """Like `map`. With several jobs, `work`, the tasks and the results must pickle."""
    remaining = iter(tasks)
    deadline = time.monotonic() + _SERIAL_SECONDS
    for index, task in enumerate(remaining):
        if jobs > 1 and index > 0 and time.monotonic() >= deadline:
            yield from _pooled_map(work, chain([task], remaining), jobs)
            return
        yield work(task)


def _pooled_map(work: Callable[[Task], Result], tasks: Iterator[Task], jobs: int) -> Iterator[Result]:
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import active_children

    others = set(active_children())
    pool = ProcessPoolExecutor(jobs, initializer=_start_worker)
    queued: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            queued.append(pool.submit(work, task))
            while queued and (queued[0].done() or len(queued) >= jobs * _QUEUED_PER_WORKER):
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    except BrokenExecutor:
        raise SassperfError("a worker process was killed, perhaps for lack of memory; lower --jobs") from None
    finally:
        if queued:  # Stopped early: do not wait for what the workers have begun.
            for worker in set(active_children()) - others:
                worker.terminate()
        pool.shutdown()


def _start_worker() -> None:
    from threading import Thread

    # Ctrl-C reaches the whole process group, and it is the parent that winds things up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
