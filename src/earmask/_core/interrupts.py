"""Handle Ctrl-C and `kill`, so that a job can save its work before it stops."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager


@contextmanager
def stopping_gently(stop: Callable[[int], object], also: Sequence[int] = ()) -> Iterator[None]:
    """Answer Ctrl-C, `kill` and the signals in `also` by calling `stop` with the signal's number.

    A second Ctrl-C interrupts as usual.
    """

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
        stop(number)

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            for number in (signal.SIGINT, signal.SIGTERM, *also):
                if signal.getsignal(number) != signal.SIG_IGN:  # as for a script's background job
                    handlers.callback(signal.signal, number, signal.signal(number, handle))
        yield
