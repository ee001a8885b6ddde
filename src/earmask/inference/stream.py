"""Enhance audio in blocks of any size and sample rate. A whole clip is a stream of one block."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.devices import block_frames
from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_RATE, SAMPLE_RATE
from earmask.audio.formats import checked_rate
from earmask.inference.arrays import AudioForm, validate_audio
from earmask.inference.precision import as_prepared
from earmask.inference.rate_bridge import RateBridge
from earmask.inference.resampled import ResampledRunner
from earmask.inference.runners import Finish, StatefulRunner, WindowedRunner
from earmask.models import MaskModel, MaskOptions

MASKS = ("soft", "binary")
MOST_CHANNEL_FRAMES = 2**15  # cuDNN's LSTM takes fewer than 2¹⁶ steps
# The CPU's matrix library compiles a kernel for each new shape, so shapes are kept few.
_STEP_MULTIPLE = 8


def mask_options(
    mask: str, attenuation_limit_db: float | None, link_channels: bool = False
) -> MaskOptions:
    """Check a caller's options, and put them in the model's terms."""
    if not isinstance(mask, str):
        raise EarmaskError("mask must be 'soft' or 'binary'; earmask.resynthesise applies your own")
    if mask not in MASKS:
        raise EarmaskError(f"mask must be 'soft' or 'binary', not {mask!r}")
    limit_db = math.inf if attenuation_limit_db is None else attenuation_limit_db
    if isinstance(limit_db, str) or not limit_db >= 0:
        raise EarmaskError(f"the attenuation limit must be 0 dB or more, not {limit_db!r}")
    return MaskOptions(mask == "binary", 10 ** (-limit_db / 20), bool(link_channels))


class Stream:
    """One signal that is being enhanced block by block. Make it with `Enhancer.stream`.

    Streams share no state with one another.

    Attributes:
        latency_ms: The longest that a sample waits between `push` and being returned, not
            counting computation or the caller's own block size.
        lag_samples: The output comes in pieces that end this far before the end of a 10 ms hop.

    Example:
        >>> earmask.load("live").stream(16000).latency_ms
        10.0
    """

    def __init__(
        self,
        model: MaskModel,
        device: torch.device,
        sample_rate: int,
        mask: str = "soft",
        attenuation_limit_db: float | None = None,
        on_mask: Callable[[Tensor], object] | None = None,
        link_channels: bool = False,
    ) -> None:
        self._model, self._device, self._on_mask = model, device, on_mask
        self._rate = rate = checked_rate(sample_rate)
        options = mask_options(mask, attenuation_limit_db, link_channels)
        runner = (StatefulRunner if model.can_stream else WindowedRunner)(model, options)
        bridge = None if rate == SAMPLE_RATE else RateBridge(rate, model.filterbank, options)
        self._runner = ResampledRunner(runner, bridge) if bridge else runner
        self.lag_samples = bridge.lag_samples if bridge else 0
        model_s = (model.delay_samples + model.step_samples) / SAMPLE_RATE
        self.latency_ms = 1000 * (model_s + 2 * self.lag_samples / rate)
        self._block_frames, self._is_linked = block_frames(device), options.linked
        self._form: AudioForm | None = None
        self._is_flushed = False
        self._received = self._sent = self._mask_frames = 0

    def push(self, block: Any) -> Any:
        """Enhance the next block of the signal.

        Args:
            block: (samples,) or (channels, samples) of any length, as a NumPy array or a tensor.

        Returns:
            The samples that are now finished, in the block's type. There may be none yet.

        Example:
            >>> stream = earmask.load("live").stream(16000)
            >>> len(stream.push(torch.randn(100))), len(stream.push(torch.randn(100)))
            (0, 160)
        """
        return self._finish(*self._start(block, is_last=False))

    def flush(self, block: Any = None) -> Any:
        """End the stream.

        Args:
            block: A last block, if there is one.

        Returns:
            All the samples that have not been returned yet.

        Example:
            >>> len(earmask.load("live").stream(16000).flush(torch.randn(100)))
            100
        """
        if block is None:
            form = self._form or AudioForm()
            block = form.restore(torch.empty(math.prod(form.leading), 0))
        return self._finish(*self._start(block, is_last=True))

    def start(self, block: Any, is_last: bool) -> Callable[[], Any]:
        """Do the first half of `push` or `flush`, and return the rest for another thread."""
        parts, form, received = self._start(block, is_last)
        return partial(self._finish, list(parts), form, received)

    def _start(self, block: Any, is_last: bool) -> tuple[Iterator[Finish], AudioForm, int]:
        if self._is_flushed:
            raise EarmaskError("this stream was flushed; start another with model.stream()")
        audio, form = validate_audio(block, self._device, self._form)
        self._form, self._is_flushed = form, is_last
        self._received += audio.shape[1]

        # Two linked channels share the network, which takes most of the time and memory.
        rows = max(len(audio) // 2, 1) if self._is_linked else len(audio)
        frames = min(max(self._block_frames // rows // 16 * 16, 64), MOST_CHANNEL_FRAMES)
        parts = audio.split(frames * self._rate // FRAME_RATE, dim=1)
        # A part starts only when it is asked for, so memory does not grow with the block.
        started = (self._start_part(part, is_last and part is parts[-1]) for part in parts)
        return started, form, self._received

    def _start_part(self, audio: Tensor, is_last: bool) -> Finish:
        with torch.inference_mode(), as_prepared(self._device):
            if is_last:
                audio = pad(audio, (0, self._silence_to_flush()))
            return self._runner.start(audio, is_last)

    @torch.no_grad()
    def _finish(self, parts: Iterable[Finish], form: AudioForm, received: int) -> Any:
        channels, filled = math.prod(form.leading), 0
        output = torch.empty(
            channels, received - self._sent, dtype=torch.float, device=self._device
        )
        for finish in parts:
            with torch.inference_mode(), as_prepared(self._device):
                finished = finish()
            if finished is None:
                continue
            if self._on_mask:
                rows = finished.mask[:, : received * FRAME_RATE // self._rate - self._mask_frames]
                self._mask_frames += rows.shape[1]
                self._on_mask(rows.expand(channels, -1, -1))
            audio = finished.audio[:, : output.shape[1] - filled]
            output[:, filled : filled + audio.shape[1]] = audio
            filled += audio.shape[1]
        self._sent += filled
        return form.restore(output[:, :filled])

    def _silence_to_flush(self) -> int:
        """Count the zeros that outlast the latency and end on a round number of steps."""
        step_s = self._model.step_samples / SAMPLE_RATE
        steps = math.floor((self._received / self._rate + self.latency_ms / 1000) / step_s)
        end_s = -(-steps // _STEP_MULTIPLE) * _STEP_MULTIPLE * step_s
        until_round = math.ceil(end_s * self._rate) + self.lag_samples - self._received
        return max(until_round, math.ceil(self.latency_ms / 1000 * self._rate))
