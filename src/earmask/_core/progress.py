"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_BAR = "{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left{postfix}"
_COUNT = "{desc} {n_fmt}, {elapsed} gone"


class Progress(tqdm):
    """A progress bar. Work that ends within its first interval shows nothing."""

    def __init__(
        self, doing: str, total: float | None, items: Iterable[Any] | None = None, **options: Any
    ) -> None:
        self._is_terminal = sys.stderr.isatty()
        interval_s = 0.5 if self._is_terminal else 30
        super().__init__(
            items,
            doing,
            total,
            leave=False,
            bar_format=_BAR if total else _COUNT,
            delay=interval_s,
            mininterval=interval_s,
            miniters=0,
            smoothing=0.05,
            **options,
        )

    def advance(self, amount: float) -> None:
        """`update` from any thread, and never past the total, which may be an estimate."""
        with self.get_lock():
            if not self.disable:
                self.update(min(amount, self.total - self.n))

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if self._is_terminal:
            return super().display(msg, pos)
        return msg is None and print(self, file=self.fp, flush=True)

    def clear(self, nolock: bool = False) -> None:
        """Make room for a message."""
        if self._is_terminal:
            super().clear(nolock)
