"""Run a model over a recording that arrives in blocks."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch

from earmask.audio.formats import Audio, Blocks
from earmask.grid import BANDS
from earmask.inference.enhancer import Enhancer
from earmask.inference.mask_file import Mask

Marked = Iterator[tuple[Audio, bool]]  # blocks, each with whether it is the last

_BLOCKS_AHEAD = 2


class Step(NamedTuple):
    """A block of input, and the output and the mask that it completed."""

    noisy: Audio
    enhanced: Audio
    mask: Mask
    last: bool


class Lane:
    """A stream for some of a recording's channels. `options` are those of `Enhancer.stream`."""

    def __init__(
        self, model: Enhancer, sample_rate: int, channels: range, keep_mask: bool, **options: Any
    ) -> None:
        self._channels = channels
        self._masks: list[torch.Tensor] = []
        on_mask = self._masks.append if keep_mask else None
        self._stream = model.stream(sample_rate, on_mask=on_mask, **options)
        # Fixes the channels, so that a wide first block of a few samples does not look transposed.
        self._stream.push(np.empty((len(channels), 0), np.float32))

    def step(self, block: Audio, last: bool) -> Step:
        noisy = block[self._channels.start : self._channels.stop]
        enhanced = self._stream.flush(noisy) if last else self._stream.push(noisy)
        masks = [mask.float().cpu().numpy() for mask in self._masks]
        self._masks.clear()
        no_frames = np.empty((len(noisy), 0, BANDS), np.float32)
        return Step(noisy, enhanced, np.concatenate([no_frames, *masks], axis=1), last)


def mark_last(blocks: Blocks, channels: int, *, is_live: bool) -> Marked:
    """Say of each block whether it ends the recording, so that a short file takes one pass.

    Live blocks cannot wait for the next to arrive, so an empty block ends them.
    """
    last = np.empty((channels, 0), np.float32)
    if not is_live:
        last = next(blocks, last)
    for block in blocks:
        if not is_live:
            block, last = last, block
        yield block, False
    yield last, True


def steps_in_turn(lanes: Sequence[Lane], blocks: Marked) -> Generator[Step]:
    """Finish each block in the caller's thread before asking for the next."""
    for block, last in blocks:
        yield _join([lane.step(block, last) for lane in lanes])


def steps_overlapped(lanes: Sequence[Lane], blocks: Marked) -> Generator[Step]:
    """Mask each lane in its own thread, while the caller's thread reads and writes."""
    with ExitStack() as stack:
        threads = [stack.enter_context(torch_pool(1)) for _ in lanes]
        queue: deque[list[Future[Step]]] = deque()
        for block, last in blocks:
            pairs = zip(threads, lanes, strict=True)
            queue.append([thread.submit(lane.step, block, last) for thread, lane in pairs])
            while len(queue) > (0 if last else _BLOCKS_AHEAD):
                yield _join([part.result() for part in queue.popleft()])


def torch_pool(workers: int) -> ThreadPoolExecutor:
    """Threads in which torch keeps to one core each."""
    return ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))


def _join(parts: Sequence[Step]) -> Step:
    noisy, enhanced, masks, ends = zip(*parts, strict=True)
    return Step(np.vstack(noisy), np.vstack(enhanced), np.vstack(masks), ends[0])
