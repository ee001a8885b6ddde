"""Run a model over a recording that arrives in blocks, or over several short ones at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch

from earmask._core.grid import FRAME_RATE
from earmask._core.threads import torch_pool
from earmask.audio.formats import Audio, Blocks
from earmask.files.mask_file import Mask
from earmask.inference.enhancer import Enhancer
from earmask.inference.stream import Stream

Marked = Iterator[tuple[Audio, bool]]  # blocks, each with whether it is the last

_BLOCKS_AHEAD = 2


class EnhancedBlock(NamedTuple):
    """A block of input, and the output and the mask that it completed."""

    noisy: Audio
    enhanced: Audio
    mask: Mask
    last: bool


class ChannelStream:
    """A stream for some of a recording's channels. `options` are those of `Enhancer.stream`."""

    def __init__(
        self, model: Enhancer, sample_rate: int, channels: range, keep_mask: bool, **options: Any
    ) -> None:
        self._channels, self._bands = channels, model.filterbank.bands
        self._masks: list[torch.Tensor] = []
        on_mask = self._masks.append if keep_mask else None
        self._stream = Stream(model.module, model.device, sample_rate, on_mask=on_mask, **options)
        self.lag_samples = self._stream.lag_samples
        # Fixes the channels, so that a wide first block of a few samples does not look transposed.
        self._stream.push(np.empty((len(channels), 0), np.float32))

    def start(self, block: Audio, last: bool) -> Callable[[], EnhancedBlock]:
        """Run the network on this stream's channels. What is returned filters them."""
        noisy = block[self._channels.start : self._channels.stop]
        finish = self._stream.start(noisy, last)
        return lambda: self._block(noisy, finish(), last)

    def _block(self, noisy: Audio, enhanced: Audio, last: bool) -> EnhancedBlock:
        masks = [mask.float().cpu().numpy() for mask in self._masks]
        self._masks.clear()
        no_frames = np.empty((len(noisy), 0, self._bands), np.float32)
        return EnhancedBlock(noisy, enhanced, np.concatenate([no_frames, *masks], axis=1), last)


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


def enhance_in_turn(streams: Sequence[ChannelStream], blocks: Marked) -> Generator[EnhancedBlock]:
    """Finish each block in the caller's thread before asking for the next."""
    for block, last in blocks:
        yield _join([stream.start(block, last)() for stream in streams])


def enhance_overlapped(
    streams: Sequence[ChannelStream], blocks: Marked, cores: int
) -> Generator[EnhancedBlock]:
    """Run each stream in its own thread, while the caller's thread reads and writes.

    With two cores for a stream, a second thread filters each block while the first starts the next.
    """
    with ExitStack() as stack:
        starters = finishers = [stack.enter_context(torch_pool(1)) for _ in streams]
        if cores >= 2 * len(streams):
            finishers = [stack.enter_context(torch_pool(1)) for _ in streams]
        queue: deque[list[Future[EnhancedBlock]]] = deque()
        for block, last in blocks:
            queue.append([])
            for stream, starter, finisher in zip(streams, starters, finishers, strict=True):
                started = starter.submit(stream.start, block, last)
                queue[-1].append(finisher.submit(lambda one: one.result()(), started))
            while len(queue) > (0 if last else _BLOCKS_AHEAD):
                yield _join([part.result() for part in queue.popleft()])


def enhance_together(
    stream: ChannelStream, clips: Sequence[Audio], sample_rate: int
) -> list[EnhancedBlock]:
    """One block for each whole clip, from a single pass over them all as channels.

    A stream is flushed with silence, so the zeros that even out their lengths change nothing.
    """
    ends = np.cumsum([len(clip) for clip in clips]).tolist()
    places = [
        (slice(end - len(clip), end), clip.shape[1]) for clip, end in zip(clips, ends, strict=True)
    ]
    stacked = np.zeros((ends[-1], max(samples for _, samples in places)), np.float32)
    for clip, (rows, samples) in zip(clips, places, strict=True):
        stacked[rows, :samples] = clip
    _, enhanced, mask, _ = stream.start(stacked, last=True)()
    return [
        EnhancedBlock(
            clip, enhanced[rows, :n], mask[rows, : n * FRAME_RATE // sample_rate], last=True
        )
        for clip, (rows, n) in zip(clips, places, strict=True)
    ]


def _join(parts: Sequence[EnhancedBlock]) -> EnhancedBlock:
    noisy, enhanced, masks, ends = zip(*parts, strict=True)
    return EnhancedBlock(np.vstack(noisy), np.vstack(enhanced), np.vstack(masks), ends[0])
