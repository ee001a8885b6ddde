"""Run code that may crash, or that uses global state, in a process of its own."""

import signal
import threading
from collections.abc import Callable
from typing import Any

_own = threading.local()  # each thread has a worker, so that a crash costs only that thread's call


class CrashError(Exception):
    """The worker died. The next call starts another."""


def run_isolated[Returned](function: Callable[..., Returned], *args: Any) -> Returned:
    """Call `function(*args)` in this thread's worker. Ctrl-C is left to the caller's process."""
    # The standard pool's processes would run the caller's script again.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    if getattr(_own, "worker", None) is None:
        _own.worker = ProcessPoolExecutor(1, initializer=_start, env={"OMP_NUM_THREADS": "1"})
    try:
        return _own.worker.submit(function, *args).result()
    except BrokenProcessPool:
        _own.worker = None
        raise CrashError("its process crashed") from None


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
